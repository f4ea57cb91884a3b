// How a checker and the process that holds a student's code exchange arrays, through files.
//
// A message is a line of text, some arrays, and the word "end". An array is a line with its name,
// rank, shape, strides, offset and the size of its storage, followed by that storage's bytes.
// `Array` is either side's own type, with the fields storage, shape, strides and offset.
#pragma once

#include <fstream>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace course {

template <class Array>
struct Message {
  std::string text;  // a request's op; in an answer, what was thrown, if anything
  std::map<std::string, Array> arrays = {};
};

template <class Array>
void write_message(const std::string& path, const Message<Array>& message) {
  std::ofstream out(path, std::ios::binary);
  out << message.text.substr(0, message.text.find('\n')) << '\n';
  for (const auto& [name, x] : message.arrays) {
    if (!x.storage) continue;
    if (x.strides.size() != x.shape.size())
      throw std::logic_error(name + " needs a stride for each axis");
    out << name << ' ' << x.shape.size();
    for (const auto size : x.shape) out << ' ' << size;
    for (const auto stride : x.strides) out << ' ' << stride;
    out << ' ' << x.offset << ' ' << x.storage->size() << '\n';
    out.write(reinterpret_cast<const char*>(x.storage->data()), x.storage->size() * sizeof(double));
  }
  if (!(out << "end" << std::flush)) throw std::runtime_error("cannot write " + path);
}

// Throws std::runtime_error if the message is incomplete, or far larger than any that we send.
template <class Array>
Message<Array> read_message(const std::string& path) {
  constexpr size_t max_rank = 16, max_count = 1 << 23;
  std::ifstream in(path, std::ios::binary);
  Message<Array> message;
  std::getline(in, message.text);
  for (std::string name; in >> name;) {
    if (name == "end") return message;
    Array& x = message.arrays[name];
    size_t rank = 0, count = 0;
    if (!(in >> rank) || rank > max_rank) break;
    x.shape.resize(rank);
    x.strides.resize(rank);
    for (auto& size : x.shape) in >> size;
    for (auto& stride : x.strides) in >> stride;
    if (!(in >> x.offset >> count) || count > max_count) break;
    x.storage = std::make_shared<std::vector<double>>(count);
    in.ignore().read(reinterpret_cast<char*>(x.storage->data()), count * sizeof(double));
  }
  throw std::runtime_error(path + " is not a whole message");
}

}  // namespace course
