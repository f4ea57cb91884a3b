// A new stabiliser in one file, with no kernel and no edit to the library:
//
//   ./run --with examples/my_stabiliser.cpp train --qk-norm none --leash 8 --out runs/leash
//   ./run --with examples/my_stabiliser.cpp gradcheck leash
//   ./run --with examples/my_stabiliser.cpp sample runs/leash --prompt "Ben found"
//
// The idea is a leash. A short query or key is left almost alone, and a long one is pulled in to a
// length that each head learns: u ↦ u / √(1 + ‖u‖² / R²). A loss term can discourage pulling on it.
#include <clearhead/clearhead.hpp>

namespace ch = clearhead;

ch::Stabiliser leash(const ch::Stack& stack, const ch::FlagValues& flags) {
  const double length = flags.at("leash");
  const double penalty = flags.at("leash-penalty");

  ch::Stabiliser stabiliser;
  // A parameter: trained, saved in checkpoints, and checked by gradcheck like any other.
  const ch::Tensor log_slack = stabiliser.add_parameter(
      "log_slack", ch::zeros(stack.heads_shape().followed_by({1, 1})), ch::Role::gain);

  stabiliser.on_queries_and_keys = [=](ch::Tensor& q, ch::Tensor& k, const ch::Site& site) {
    const auto strain = [](const ch::Tensor& u, const ch::Operand& limit) {
      return ch::sum(u * u, {-1}, ch::keep_dims) / (limit * limit);
    };
    const ch::Tensor q_strain = strain(q, length * ch::exp(ch::select(log_slack, 0, site.layer)));
    q = q * ch::rsqrt(1 + q_strain);
    k = k * ch::rsqrt(1 + strain(k, length));

    site.report("leash_strain", ch::mean(q_strain, {0, 2, 3}));  // [layer][head] in metrics.jsonl
    site.pass.add_loss(penalty * ch::mean(ch::log(1 + q_strain)));
  };
  return stabiliser;
}

int main(int argc, char** argv) {
  const ch::Plugin plugin = {
      .flags = {{.name = "leash", .help = "Length that q and k are pulled in to; 0 turns it off"},
                {.name = "leash-penalty", .help = "Weight of the strain in the loss"}},
      .make_for_stack = leash};
  return ch::command_main(argc, argv, {plugin});
}
