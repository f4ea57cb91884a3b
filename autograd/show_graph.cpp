#include "autograd/show_graph.hpp"

#include <algorithm>

#include "autograd/node.hpp"
#include "autograd/ops.hpp"
#include "tensor/create.hpp"

namespace clearhead {
namespace {

constexpr int64_t most_values_shown = 12;

std::string values_in_one_line(const Tensor& x) {
  if (x.rank() == 0) return fmt::format("{:.4g}", x.item() + 0.0);  // −0 + 0 is 0
  std::string text;
  for (int64_t i = 0; i < x.size(0); ++i) {
    text += (i > 0 ? ", " : "") + values_in_one_line(select(x, 0, i));
  }
  return "[" + text + "]";
}

bool is_small(const Tensor& x) {
  return x.defined() && 0 < x.numel() && x.numel() <= most_values_shown;
}

std::string values_or_norm(const Tensor& x) {
  if (is_small(x)) return values_in_one_line(x);
  return fmt::format("{} {} of norm {:.4g}", x.dtype(), x.shape(), l2_norm(x).item());
}

// One output of one node: what an Edge points at.
using Port = std::pair<const Node*, int>;
Port port_of(const Edge& edge) { return {edge.node.get(), edge.output}; }

// The nodes behind a result, and what to call them.
class NumberedGraph {
 public:
  NumberedGraph(std::string_view op, const Tensor& y, const NamedTensors& names) {
    require(y.requires_grad(),
            "{}: there is no graph: the result depends on no tensor that requires a gradient, or "
            "was made under NoGrad",
            op);
    std::map<uint64_t, std::shared_ptr<Node>> by_birth;
    for (std::vector waiting = {y.edge().node}; !waiting.empty();) {
      const std::shared_ptr<Node> node = waiting.back();
      waiting.pop_back();
      if (node == nullptr || !by_birth.emplace(node->birth, node).second) continue;
      for (const Node::Input& input : node->inputs) waiting.push_back(input.edge.node);
    }
    for (const auto& [birth, node] : by_birth) {
      nodes_.push_back(node);
      numbers_[node.get()] = nodes_.size();
    }
    for (const auto& [name, x] : names) {
      if (x.requires_grad()) names_[port_of(x.edge())] = name;
    }
  }

  const std::vector<std::shared_ptr<Node>>& oldest_first() const { return nodes_; }
  size_t number(const Node* node) const { return numbers_.at(node); }

  // "#3 matmul", "#4.1 split" for the second of several outputs, "h (tanh)", or a leaf's "x".
  std::string label(Port port) const {
    const Node& node = *port.first;
    if (const auto named = names_.find(port); named != names_.end()) {
      return node.is_leaf() ? named->second : fmt::format("{} ({})", named->second, node.name);
    }
    const std::string output = node.outputs.size() > 1 ? fmt::format(".{}", port.second) : "";
    return fmt::format("#{}{} {}", number(&node), output, node.name);
  }

 private:
  std::vector<std::shared_ptr<Node>> nodes_;
  std::map<const Node*, size_t> numbers_;
  std::map<Port, std::string> names_;
};

// Within a DOT label, \ and " are special, and Graphviz also expands &entities;.
std::string escaped_for_dot(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    switch (letter) {
      case '"': escaped += "\\\""; break;
      case '\\': escaped += "\\\\"; break;
      case '&': escaped += "&amp;"; break;
      case '\n': escaped += "\\n"; break;
      default: escaped += static_cast<unsigned char>(letter) < ' ' ? ' ' : letter;
    }
  }
  return escaped;
}

// What can be found out about each value. A leaf's node knows nothing of it, but its users do.
struct KnownValues {
  KnownValues(const NumberedGraph& graph, const Tensor& y, const NamedTensors& names) {
    for (const std::shared_ptr<Node>& node : graph.oldest_first()) {
      for (int i = 0; i < std::ssize(node->outputs); ++i) types[{node.get(), i}] = node->outputs[i];
      for (const Node::Input& input : node->inputs) types[port_of(input.edge)] = input.type;
      for (const SavedTensor& saved : node->saved) {
        if (!saved.was_overwritten()) note(saved.restore(node), node.get());
      }
    }
    for (const auto& [name, x] : names) note(x, nullptr);
    note(y, nullptr);
  }

  void note(const Tensor& x, const Node* saved_by) {
    if (x.requires_grad()) {
      values[port_of(x.edge())] = x;
      types[port_of(x.edge())] = {x.shape(), x.dtype(), x.device()};
    } else if (is_small(x)) {
      constants[saved_by].push_back(x);
    }
  }

  std::map<Port, TensorType> types;
  std::map<Port, Tensor> values;
  std::map<const Node*, Tensors> constants;  // saved, but with no node of their own
};

std::string box_text(const Node* node, const NumberedGraph& graph, KnownValues& known) {
  std::string text;
  for (int output = 0; output < std::max<int64_t>(std::ssize(node->outputs), 1); ++output) {
    const Port port = {node, output};
    const TensorType& type = known.types.at(port);
    text += fmt::format("{}{}\n{} {}", output > 0 ? "\n" : "", graph.label(port), type.dtype,
                        type.shape);
    if (is_small(known.values[port])) text += "\n= " + values_in_one_line(known.values[port]);
  }
  for (const Tensor& x : known.constants[node]) text += "\nsaves " + values_in_one_line(x);
  if (is_small(node->grad)) text += "\ngrad " + values_in_one_line(node->grad);
  return text;
}

// Follows a backward pass, and keeps its own sum of what has reached each value.
class Trace {
 public:
  Trace(const Tensor& y, const NamedTensors& names) : graph_("trace_backward", y, names) {}

  void arrive(Port port, const Tensor& gradient) {
    Arrivals& so_far = arrivals_[port];
    so_far.total = so_far.count++ == 0 ? gradient : so_far.total + gradient;
  }

  void send(const Node& node, size_t input, const Tensor& returned, const Tensor& delivered) {
    if (std::exchange(running_, &node) != &node) report_arrivals(node);
    const Port target = port_of(node.inputs[input].edge);
    text_ += fmt::format("  -> {}: {}", graph_.label(target), values_or_norm(delivered));
    if (returned.shape() != delivered.shape()) {
      text_ += fmt::format(", summed from {} to {}", returned.shape(), delivered.shape());
    }
    text_ += "\n";
    arrive(target, delivered);
  }

  std::string finish() {
    for (const std::shared_ptr<Node>& node : graph_.oldest_first()) {
      if (node->is_leaf()) report_arrivals(*node);
    }
    return text_;
  }

 private:
  struct Arrivals {
    Tensor total;
    int count = 0;
  };

  void report_arrivals(const Node& node) {
    auto entry = arrivals_.lower_bound({&node, 0});
    for (; entry != arrivals_.end() && entry->first.first == &node;
         entry = arrivals_.erase(entry)) {
      const auto& [total, count] = entry->second;
      text_ += fmt::format("{} receives {}{}\n", graph_.label(entry->first), values_or_norm(total),
                           count > 1 ? fmt::format(", the sum of {}", count) : "");
    }
  }

  NumberedGraph graph_;
  std::map<Port, Arrivals> arrivals_;
  const Node* running_ = nullptr;
  std::string text_;
};

}  // namespace

std::string to_graphviz(const Tensor& y, const NamedTensors& names) {
  const NoGrad only_looking;
  const NumberedGraph graph("to_graphviz", y, names);
  KnownValues known(graph, y, names);
  std::string dot = "digraph {\n  node [shape=box, fontname=monospace];\n";
  for (const std::shared_ptr<Node>& node : graph.oldest_first()) {
    dot += fmt::format("  {} [label=\"{}\"{}];\n", graph.number(node.get()),
                       escaped_for_dot(box_text(node.get(), graph, known)),
                       node->is_leaf() ? ", style=rounded" : "");
    for (const Node::Input& input : node->inputs) {
      const Node* source = input.edge.node.get();
      if (source == nullptr) continue;
      const std::string output =
          source->outputs.size() > 1 ? fmt::format(" [label=\".{}\"]", input.edge.output) : "";
      dot += fmt::format("  {} -> {}{};\n", graph.number(source), graph.number(node.get()), output);
    }
  }
  return dot + "}\n";
}

std::string trace_backward(const Tensor& y, const NamedTensors& names, BackwardOptions options) {
  const NoGrad only_looking;
  Trace trace(y, names);
  trace.arrive(port_of(y.edge()),
               options.cotangent.defined() ? options.cotangent.to(y.dtype()) : ones_like(y));
  options.observer = [&trace, callers = options.observer](const auto&... edge) {
    trace.send(edge...);
    if (callers) callers(edge...);
  };
  backward(y, options);
  return trace.finish();
}

}  // namespace clearhead
