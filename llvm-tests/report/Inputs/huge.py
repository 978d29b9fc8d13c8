"""Prints a function of thousands of blocks, of which one loop far from the entry is hot."""

print("volatile int mode = -1, sink;\nint main(void) {")
for case in range(1500):
    print(f"  if (mode == {case}) sink = {case};")
    if case == 1000:
        print("  for (int at = 0; at < 100000; at++) sink += at; // the hot loop")
print("}")
