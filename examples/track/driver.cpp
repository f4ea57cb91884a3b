// The program that holds a student's code. It uses the standard library alone, and is built with
// -DSTAGE=N and -DLAST_STAGE="the header of stage N".
//
//   driver REQUEST ANSWER
//
// A request is an op's name and then arrays, and an answer is arrays. Each is written as its name,
// its rank, shape, strides and offset, and then the size and the numbers of its storage.
#include <cstdlib>
#include <fstream>
#include <iomanip>
#include <new>

#include LAST_STAGE

#include "requests.hpp"

namespace {

size_t largest_allocation = 0;

Message read_arrays(std::istream& in) {
  Message arrays;
  for (std::string name; in >> name;) {
    size_t rank = 0, count = 0;
    in >> rank;
    Array x = {std::make_shared<Numbers>(), Shape(rank), Shape(rank)};
    for (int& size : x.shape) in >> size;
    for (int& stride : x.strides) in >> stride;
    in >> x.offset >> count;
    for (std::string word; x.storage->size() < count && in >> word;)
      x.storage->push_back(std::strtod(word.c_str(), nullptr));
    arrays[name] = x;
  }
  return arrays;
}

void write_arrays(std::ostream& out, const Message& arrays) {
  for (const auto& [name, x] : arrays) {
    if (!x.storage) continue;
    if (x.strides.size() != x.shape.size())
      throw std::logic_error(name + " needs a stride for each axis");
    out << name << ' ' << x.shape.size();
    for (const int size : x.shape) out << ' ' << size;
    for (const int stride : x.strides) out << ' ' << stride;
    out << ' ' << x.offset << ' ' << x.storage->size() << std::setprecision(17);
    for (const double value : *x.storage) out << ' ' << value;
    out << '\n';
  }
}

}  // namespace

// Stage 12 is about memory, so it is measured. Kept apart, or the compiler would pair malloc with
// delete.
[[gnu::noinline]] void* operator new(size_t bytes) {
  largest_allocation = std::max(largest_allocation, bytes);
  if (void* block = std::malloc(std::max<size_t>(bytes, 1))) return block;
  throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* block) noexcept { std::free(block); }
[[gnu::noinline]] void operator delete(void* block, size_t /*bytes*/) noexcept { std::free(block); }

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  try {
    std::ifstream request(argv[1]);
    std::string op;
    request >> op;
    Message answer = answer_to(op, read_arrays(request));
    answer["largest_allocation"] = one_number(static_cast<double>(largest_allocation));
    std::ofstream out(argv[2]);
    write_arrays(out, answer);
  } catch (const std::exception& error) {
    std::ofstream(argv[2]) << "threw " << error.what();
  }
}
