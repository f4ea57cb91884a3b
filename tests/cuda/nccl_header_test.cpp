// Compiled where NCCL's own header is installed.
#include <nccl.h>

#include <type_traits>

#include "cuda/nccl.hpp"

namespace {

namespace ours = clearhead::gpu::nccl;

template <class Result, class... Parameters, class OurResult, class... OurParameters>
constexpr bool is_called_alike(Result (* /*theirs*/)(Parameters...),
                               OurResult (* /*ours*/)(OurParameters...)) {
  return sizeof(Result) == sizeof(OurResult) &&
         ((sizeof(Parameters) == sizeof(OurParameters) &&
           std::is_pointer_v<Parameters> == std::is_pointer_v<OurParameters>)&&...);
}

template <class Theirs, class Ours>
constexpr bool matches = is_called_alike(static_cast<Theirs*>(nullptr),
                                         static_cast<Ours*>(nullptr));

static_assert(ours::success == ncclSuccess && ours::sum == ncclSum && ours::float32 == ncclFloat32);
static_assert(matches<decltype(ncclGetUniqueId), ours::GetUniqueId>);
static_assert(matches<decltype(ncclCommInitRank), ours::CommInitRank>);
static_assert(matches<decltype(ncclAllReduce), ours::AllReduce>);
static_assert(matches<decltype(ncclCommAbort), ours::CommAbort>);
static_assert(matches<decltype(ncclGetErrorString), ours::GetErrorString>);

}  // namespace
