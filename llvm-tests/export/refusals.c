// RUN: rm -rf %t && mkdir %t && cd %t
// RUN: clang -O1 -g %s -o app && clang -O0 -g %s -o other && llvm-strip -g app -o bare
// RUN: blockmark record --exact -o app.exact -- ./app
// RUN: blockmark attribute app app.exact -o profile
// RUN: echo earlier > out

// RUN: for tool in llvm propeller bolt; do \
// RUN:   %exits 2 blockmark export profile --binary other --to $tool -o out 2>&1 \
// RUN:   | FileCheck %s --check-prefix=BUILD || exit 1; done
// BUILD: error: profile: the profile is of another build {{.*}} `blockmark propagate PROFILE other

// RUN: %exits 2 blockmark export profile --binary bare --to llvm -o out 2> errors
// RUN: %exits 2 blockmark export profile --to propeller -o out 2>> errors
// RUN: %exits 2 blockmark export app.exact --binary app --to llvm -o out 2>> errors
// RUN: %exits 2 blockmark export profile --binary app --to llvm -o app 2>> errors
// RUN: %exits 2 blockmark export profile --binary app --to llvm -o out --symbol-order order 2>> errors
// RUN: %exits 2 blockmark export profile --to propeller -o out --symbol-order ./out 2>> errors
// RUN: %exits 2 blockmark export profile --to bolt -o out 2>> errors
// RUN: FileCheck %s < errors
// RUN: grep -qx earlier out
// CHECK:      error: bare: {{.*}}debug info{{.*}} -g
// CHECK-NEXT: error: profile: its build has no address map{{.*}} -fbasic-block-address-map
// CHECK-NEXT: error: app.exact: this is not a blockmark profile
// CHECK-NEXT: error: app: it is an input
// CHECK-NEXT: error: only Propeller has a symbol order
// CHECK-NEXT: error: ./out: two results would go there
// CHECK:      --binary <BINARY>

int main(void) { return 0; }
