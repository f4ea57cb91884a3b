// What all optimizers share. A step of training is
//
//   optimizer.zero_grad();  backward(loss);  optimizer.clip_grad_norm(1);  optimizer.step();
#pragma once

#include "../module.hpp"

namespace clearhead {

class Optimizer {
 public:
  // Moves the parameters, and their gradients, into one flat buffer each: then the norm and the
  // update are one kernel apiece. Views of a parameter that were taken earlier are left behind.
  // A parameter that is listed twice is stepped once. One that is frozen, or has had no gradient
  // yet, sits the step out, and its own count of steps stands still.
  Optimizer(const Parameters& parameters, double rate);
  Optimizer(const Optimizer&) = delete;
  Optimizer& operator=(const Optimizer&) = delete;
  virtual ~Optimizer() = default;

  void set_rate(double rate);
  const Tensor& rate() const { return rate_; }
  // Parameters of this role step, and decay, at the rate times the factor.
  void set_rate_factor(Role role, double factor);

  // All of them, end to end, as one all-reduce takes them.
  const Tensor& flat_gradients() const;
  const Tensor& flat_weights() const { return weights_; }
  void zero_grad() const;
  // The same, and each parameter sits out until it gets a gradient again: PyTorch's set_to_none.
  void drop_grad() const;
  // Scales the gradients down, all together, to a norm of `limit` at most. Returns their norm
  // before that, in f64. A limit of 0 only measures.
  Tensor clip_grad_norm(double limit) const;
  // A false `proceed`, a 0-d bool tensor, skips the update without the host having to read it.
  void step(const Tensor& proceed = {});

  // Views of everything that it remembers, by name. copy_by_name(state(), saved) restores it.
  NamedTensors state() const;
  // After restoring only a part of that: a parameter with any of these entries starts afresh.
  void restart(const std::vector<std::string>& state_names) const;

 protected:
  virtual void update(const Tensor& proceed) = 0;

  // Neighbours in the flat buffers that step alike. Usually one span has them all.
  struct Span {
    Tensor of(const Tensor& flat, int64_t flat_start = 0) const;

    int64_t start, stop;
    Tensor rate, count, proceed;  // 0-d
  };
  // Those that cover the elements from `start` to `stop`.
  std::vector<Span> spans(int64_t start, int64_t stop, const Tensor& proceed) const;

  // Makes another like this one, for a parameter that thaws later. An optimizer that gives one must
  // step by spans. With none, freezing and thawing are refused.
  using Maker = std::function<std::unique_ptr<Optimizer>(const Parameters&)>;
  virtual Maker maker() const { return {}; }

  // Zeros for the elements from `start` to `stop` of the flat buffers, which state() will list.
  Tensor add_state(const std::string& name, int64_t start, int64_t stop);
  // The parameter's part of a flat buffer that begins at the element `start`.
  static Tensor part_of(const Tensor& flat, const Parameter& parameter, int64_t start = 0);

  Parameters parameters_;  // hidden matrices, then embeddings, then gains
  Tensor weights_, gradients_;
  int64_t hidden_end_ = 0, decayed_end_ = 0;
  Tensor rate_, count_;

 private:
  struct State {
    std::string name;
    Tensor flat;
    int64_t start;
  };

  struct History {
    Tensor skipped;                          // 0-d: how many of count_'s steps it sat out
    std::optional<int64_t> known_skips = 0;  // the same, while the host can tell
    Tensor own_gate = {};                    // in this step, unless it surely takes part
    bool was_dropped = false;
  };

  // In histories.cpp.
  void catch_up() const;
  void adopt_thawed() const;
  void take_step(const Tensor& gate);
  Tensor takes_part(size_t parameter) const;
  bool holds(const Parameter& parameter) const;
  void require_parameters_in_place() const;

  mutable std::vector<History> histories_;  // for each of parameters_
  Tensor all_skipped_;
  uint64_t skipped_version_ = 0;
  // Those that were frozen at the start take no room, until each gets an optimizer of its own.
  mutable std::vector<std::pair<Parameter, const Storage*>> frozen_;
  mutable std::vector<std::unique_ptr<Optimizer>> for_thawed_;
  std::vector<State> states_;
  std::map<Role, double> rate_factors_ = {{Role::hidden, 1}, {Role::embedding, 1}, {Role::gain, 1}};
};

}  // namespace clearhead
