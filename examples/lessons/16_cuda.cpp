// CUDA: a softmax kernel, from the naive one to ours
#include <set>
#include <valarray>

#include "examples/lessons/lesson.hpp"

constexpr int warp = 32, rows = 32, columns = 1024, floats_in_a_sector = 8;
constexpr double lowest = -1e30;

// One number in each thread of a warp. Arithmetic on these is what all 32 threads do at once.
using Lanes = std::valarray<double>;
using Places = std::valarray<int>;

template <class Number, class Function>
std::valarray<Number> in_each_lane(Function f) {
  std::valarray<Number> values(warp);
  for (int i = 0; i < warp; ++i) values[i] = f(i);
  return values;
}

Lanes maximum(const Lanes& a, const Lanes& b) {
  return in_each_lane<double>([&](int i) { return std::max(a[i], b[i]); });
}
Lanes add(const Lanes& a, const Lanes& b) { return a + b; }

// The card's memory, which counts what a kernel asks of it.
struct Memory {
  // One instruction, in which each lane reads `count` neighbours.
  std::vector<Lanes> load_pack(const Places& places, int count) {
    std::set<int> touched;
    for (const int place : places) touched.insert(place / floats_in_a_sector);
    ++loads;
    sectors += std::ssize(touched);
    std::vector<Lanes> pack(count);
    for (int k = 0; k < count; ++k)
      pack[k] = in_each_lane<double>([&](int i) { return x[places[i] + k]; });
    return pack;
  }
  Lanes load(const Places& places) { return load_pack(places, 1)[0]; }
  void store(const Places& places, const Lanes& values) {
    for (int i = 0; i < warp; ++i) y[places[i]] = values[i];
  }

  std::vector<double> x, y = std::vector<double>(x.size());
  int64_t loads = 0, sectors = 0;
};

// Five shuffles, after which every lane has the result.
Lanes across_the_warp(Lanes value, Lanes (*combine)(const Lanes&, const Lanes&)) {
  for (int bit = warp / 2; bit > 0; bit /= 2)
    value = combine(value, in_each_lane<double>([&](int i) { return value[i ^ bit]; }));
  return value;
}

void thread_to_a_row(Memory& memory, const Places& lane) {
  const Places row = lane * columns;
  Lanes m(lowest, warp), l(0.0, warp);
  for (int j = 0; j < columns; ++j) m = maximum(m, memory.load(row + j));
  for (int j = 0; j < columns; ++j) l += exp(memory.load(row + j) - m);
  for (int j = 0; j < columns; ++j) memory.store(row + j, exp(memory.load(row + j) - m) / l);
}

void warp_to_a_row(Memory& memory, const Places& lane) {
  for (int row = 0; row < rows; ++row) {  // on a card, each row has a warp of its own
    const Places mine = row * columns + lane;
    Lanes m(lowest, warp), l(0.0, warp);
    for (int j = 0; j < columns; j += warp) m = maximum(m, memory.load(mine + j));
    m = across_the_warp(m, maximum);
    for (int j = 0; j < columns; j += warp) l += exp(memory.load(mine + j) - m);
    l = across_the_warp(l, add);
    for (int j = 0; j < columns; j += warp)
      memory.store(mine + j, exp(memory.load(mine + j) - m) / l);
  }
}

template <int Pack>
void online(Memory& memory, const Places& lane) {
  for (int row = 0; row < rows; ++row) {
    const Places mine = row * columns + lane * Pack;
    Lanes m(lowest, warp), l(0.0, warp);
    for (int j = 0; j < columns; j += warp * Pack) {
      for (const Lanes& s : memory.load_pack(mine + j, Pack)) {
        const Lanes new_m = maximum(m, s);
        l = l * exp(m - new_m) + exp(s - new_m);
        m = new_m;
      }
    }
    const Lanes row_m = across_the_warp(m, maximum);
    l = across_the_warp(l * exp(m - row_m), add);
    for (int j = 0; j < columns; j += warp * Pack) {
      const std::vector<Lanes> pack = memory.load_pack(mine + j, Pack);
      for (int k = 0; k < Pack; ++k) memory.store(mine + j + k, exp(pack[k] - row_m) / l);
    }
  }
}

int main() {
  const Tensor x = 10 * noise({rows, columns}, 0);
  bool all_right = true;
  const auto climb = [&](std::string_view name, void (*kernel)(Memory&, const Places&)) {
    Memory memory = {x.to_vector()};
    kernel(memory, in_each_lane<int>([](int i) { return i; }));
    all_right &= ch::amax(ch::abs(numbers(memory.y, x.shape()) - ch::softmax(x))).item() < 1e-12;
    fmt::print("{:<24} {:6} {:8}\n", name, memory.loads, memory.sectors);
  };
  section("The ladder");
  fmt::print("rung                      loads  sectors\n");
  climb("1 a thread to a row", thread_to_a_row);
  climb("2 a warp to a row", warp_to_a_row);
  climb("3 online softmax", online<1>);
  climb("4 packs of four", online<4>);
  claim("every rung gives the right softmax", all_right);
  return exit_status();
}
