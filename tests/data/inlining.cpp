// Templates, lambdas, virtual calls and exceptions, for deep inline stacks.
#include <algorithm>
#include <stdexcept>
#include <vector>

struct Shape {
  virtual ~Shape() = default;
  virtual int area() const = 0;
};

struct Square : Shape {
  int side;
  explicit Square(int side) : side(side) {
    if (side > 100)
      throw std::range_error("too large");
  }
  int area() const override { return side * side; }
};

int main(int count, char **) {
  std::vector<Shape *> shapes;
  try {
    for (int side = count; side < 7 * count; side += 2)
      shapes.push_back(new Square(side));
  } catch (const std::exception &) {
    return 1;
  }
  std::sort(shapes.begin(), shapes.end(), [](auto *a, auto *b) { return a->area() > b->area(); });
  return shapes.front()->area();
}
