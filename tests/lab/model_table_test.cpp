#include "lab/checks/model_checks.hpp"
#include "tests/support.hpp"

TEST_CASE("every form of the whole GPT passes gradcheck, in every weight") {
  const Plugins plugins = with_built_in_plugins();
  GradcheckOptions options;
  if (under_sanitizers) options.most_elements = 2;
  for (const ModelCase& model : model_table(plugins)) {
    const GradcheckResult result = check_model(model, plugins, Device::cpu, options);
    CHECK_MESSAGE(result.passed, model.name, ": ", result.message);
  }
}

TEST_CASE("a plugin with a wrong gradient fails whole-model gradcheck") {
  const auto make = [](const GPT& /*model*/, const FlagValues& /*flags*/) {
    Stabiliser stabiliser;
    stabiliser.on_queries_and_keys = [](Tensor& q, Tensor& /*k*/, const Site& /*site*/) {
      q = q / detach(l2_norm(q, {-1}, keep_dims));
    };
    return stabiliser;
  };
  const Plugins planted = {{{{"planted", ""}}, make}};
  const GradcheckResult result = check_model(model_table(planted).back(), planted, Device::cpu);
  CHECK_FALSE(result.passed);
  CHECK(contains(result.message, "wrong gradient for "));
}
