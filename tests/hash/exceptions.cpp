// Exceptions, templates, virtual calls and a switch.
#include <cstdio>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

struct Shape {
  virtual ~Shape() = default;
  virtual double area() const = 0;
};

template <int Sides> struct Polygon : Shape {
  double side;
  explicit Polygon(double side) : side(side) {
    if (side <= 0)
      throw std::invalid_argument("a side of " + std::to_string(side));
  }
  double area() const override { return Sides * side * side / 4; }
};

static std::unique_ptr<Shape> make(int kind, double side) {
  switch (kind) {
  case 0: return std::make_unique<Polygon<3>>(side);
  case 1: return std::make_unique<Polygon<4>>(side + 1);
  case 2: return std::make_unique<Polygon<5>>(side - 2);
  case 3: return std::make_unique<Polygon<6>>(side * 2);
  case 4: return std::make_unique<Polygon<8>>(side / 2);
  default: throw std::out_of_range("no such shape");
  }
}

int main(int argc, char **) {
  std::map<std::string, int> failures;
  std::vector<std::unique_ptr<Shape>> shapes;
  for (int i = 0; i < 100 * argc; i++) {
    try {
      shapes.push_back(make(i % 6, i % 7));
    } catch (const std::logic_error &error) {
      failures[error.what()]++;
    }
  }
  double total = 0;
  for (auto &shape : shapes)
    total += shape->area();
  std::printf("%g %zu\n", total, failures.size());
}
