#include "lab/records/machine.hpp"

#include "tensor/backend.hpp"
#include "tensor/threads.hpp"

namespace clearhead {

Settings MachineSettings::table() {
  return listed_under(
      HelpSection::machine,
      {choice_setting("device", device, std::array{"cpu", "cuda"},
                      "Compute on the CPU or on an NVIDIA GPU")
           .affects(Effect::logistics),
       whole_setting("threads", threads, {1, 1024},
                     "Number of CPU threads (default: all that are available)")
           .affects(Effect::logistics),
       switch_setting("tf32", tf32, "On a GPU, let f32 matrix products round their inputs to TF32"),
       choice_setting("cuda-attention", cuda_attention, std::array{"auto", "cublas", "flash"},
                      "On a GPU, the kernel that computes bf16 attention")
           .affects(Effect::logistics)});
}

IdleFlags MachineSettings::idle_flags(bool is_all_f32) const {
  IdleFlags idle;
  if (tf32 && device != Device::cuda) idle["tf32"] = "it needs --device cuda";
  if (cuda_attention != gpu::AttentionForm::automatic && (device != Device::cuda || is_all_f32))
    idle["cuda-attention"] = "it chooses the kernel for bf16 attention with --device cuda";
  return idle;
}

void MachineSettings::apply() {
  if (threads > 0) set_thread_count(static_cast<int>(threads));
  threads = thread_count();
  backend(device);
  if (device != Device::cuda) return;
  gpu::set_tf32(tf32);
  gpu::set_attention_form(cuda_attention);
}

}  // namespace clearhead
