#include "nn/module.hpp"

#include "autograd/ops.hpp"
#include "autograd/record.hpp"
#include "tensor/create.hpp"
#include "tensor/raw.hpp"

namespace clearhead {
namespace {

int64_t total_rows(const std::vector<RowSlice>& slices) {
  int64_t rows = 0;
  for (const RowSlice& part : slices) rows += part.rows;
  return rows;
}

}  // namespace

Parameter::Parameter(Tensor tensor, std::string full_name)
    : name(std::move(full_name)),
      value(std::move(tensor)),
      role(value.rank() >= 2 ? Role::hidden : Role::gain) {}

NamedTensors Parameter::parts_of(const Tensor& like) const {
  if (slices.empty()) return {{name, detach(like)}};
  NamedTensors parts;
  int64_t start = 0;
  for (const RowSlice& part : slices) {
    parts[part.name] = raw::slice(like, 0, start, start + part.rows);
    start += part.rows;
  }
  return parts;
}

int64_t Module::parameter_count() const {
  int64_t count = 0;
  for (const Parameter& parameter : parameters()) count += parameter.value.numel();
  return count;
}

NamedTensors Module::weights() const {
  NamedTensors all;
  for (const Parameter& parameter : parameters()) all.merge(parameter.parts_of(parameter.value));
  return all;
}

NamedTensors Module::gradients() const {
  NamedTensors all;
  for (const Parameter& parameter : parameters()) {
    const Tensor gradient = parameter.value.grad();
    all.merge(parameter.parts_of(gradient.defined() ? gradient : zeros_like(parameter.value)));
  }
  return all;
}

void Module::load_weights(const NamedTensors& weights) const {
  copy_by_name(this->weights(), weights);
}

void Module::to(Device device) const {
  convert([device](const Tensor& x) { return raw::to_device(x, device); });
}

void Module::to(DType dtype) const {
  require(is_floating(dtype), "to: parameters cannot be {}", dtype);
  convert([dtype](const Tensor& x) { return is_floating(x.dtype()) ? raw::cast(x, dtype) : x; });
}

void Module::convert(const std::function<Tensor(const Tensor&)>& conversion) const {
  for (const Parameter& parameter : parameters()) {
    const Tensor converted = conversion(parameter.value);
    if (converted.is(parameter.value)) continue;
    parameter.value.rebind(converted);
    if (parameter.value.requires_grad()) parameter.value.set_grad({});
  }
  for (const auto& [name, buffer] : buffers_) buffer.rebind(conversion(buffer));
}

void Module::zero_grad() const {
  for (const Parameter& parameter : parameters()) parameter.value.zero_grad();
}

Tensor Module::add_parameter(const std::string& name, const Tensor& initial,
                             std::optional<Role> role) {
  // A leaf is taken as it is, which is how two modules come to share one.
  Parameter parameter(initial.requires_grad() ? initial : raw::clone(initial), name);
  parameter.value.set_requires_grad();
  parameter.role = role.value_or(parameter.role);
  insert(parameter);
  return parameter.value;
}

Tensor Module::add_buffer(const std::string& name, const Tensor& initial) {
  require(!buffers_.contains(name), "two buffers are named {}", name);
  return buffers_[name] = raw::clone(initial);
}

Tensor Module::add_matrix(const std::vector<RowSlice>& slices, int64_t columns, double deviation,
                          RandomKey key, Role role) {
  if (const Tensor unfilled = unfilled_matrix({total_rows(slices), columns}); unfilled.defined())
    return add_sliced(unfilled, slices, role);
  Tensors blocks;
  for (const RowSlice& part : slices) {
    blocks.push_back(randn({part.rows, columns}, DType::f32, key.fork(part.name)) * deviation);
  }
  return add_sliced(cat(blocks), slices, role);
}

Tensor Module::add_bias(std::vector<RowSlice> slices, bool wanted) {
  if (!wanted) return {};
  for (RowSlice& part : slices) part.name += "_bias";
  return add_sliced(constant_weights({total_rows(slices)}, 0), slices, Role::gain);
}

Tensor Module::add_sliced(const Tensor& value, const std::vector<RowSlice>& slices, Role role) {
  std::string name;
  for (const RowSlice& part : slices) name += (name.empty() ? "" : "_") + part.name;
  Parameter parameter(value.set_requires_grad(), name);
  parameter.role = role;
  parameter.slices = slices;
  insert(parameter);
  return parameter.value;
}

void Module::add_module(const std::string& name, const Module& child) {
  const std::string prefix = name.empty() ? "" : name + ".";
  for (Parameter parameter : child.parameters()) {
    parameter.name.insert(0, prefix);
    for (RowSlice& part : parameter.slices) part.name.insert(0, prefix);
    insert(std::move(parameter));
  }
  for (const auto& [inner, member, listed] : child.watched_)
    watched_.push_back({prefix + inner, member, listed});
  for (const auto& [inner, buffer] : child.buffers_) buffers_[prefix + inner] = buffer;
}

void Module::insert(Parameter parameter) {
  for (const Parameter& known : parameters_) {
    if (known.value.is(parameter.value)) return;
    require(known.name != parameter.name, "two parameters are named {}", parameter.name);
  }
  parameters_.push_back(std::move(parameter));
}

void copy_by_name(const NamedTensors& destinations, const NamedTensors& sources) {
  for (const auto& [name, destination] : destinations) {
    if (!sources.contains(name) && name.find(optional_mark) != std::string::npos) continue;
    require(sources.contains(name), "the tensor {} is missing", name);
    require(sources.at(name).shape() == destination.shape(), "the tensor {} should be {}, not {}",
            name, destination.shape(), sources.at(name).shape());
  }
  for (const auto& [name, source] : sources) {
    require(destinations.contains(name), "the tensor {} was not expected", name);
  }
  for (const auto& [name, destination] : destinations) {
    sources.contains(name) ? raw::copy(destination, sources.at(name)) : raw::fill(destination, 0);
  }
}

}  // namespace clearhead
