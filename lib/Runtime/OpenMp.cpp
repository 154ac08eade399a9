#include "lib/Runtime/OpenMp.h"

#include <algorithm>
#include <dlfcn.h>
#include <fstream>
#include <pthread.h>
#include <string>
#include <sys/syscall.h>
#include <unistd.h>

namespace blockdsl {
namespace {

template <typename Function>
Function *symbol(const char *name) {
  return reinterpret_cast<Function *>(dlsym(RTLD_DEFAULT, name));
}

/// The entry points of GNU's runtime, which LLVM's and Intel's also have.
struct Runtime {
  bool exists() const {
    return parallel && number && size && endThreads && binding && most && cores;
  }

  using Member = void(void *);
  void (*parallel)(Member *, void *data, unsigned threads, unsigned flags) =
      symbol<void(Member *, void *, unsigned, unsigned)>("GOMP_parallel");
  int (*number)() = symbol<int()>("omp_get_thread_num");
  int (*size)() = symbol<int()>("omp_get_num_threads");
  int (*most)() = symbol<int()>("omp_get_max_threads");
  int (*cores)() = symbol<int()>("omp_get_num_procs");
  int (*binding)() = symbol<int()>("omp_get_proc_bind");
  int (*endThreads)(int kind) = symbol<int(int)>("omp_pause_resource_all");
};

/// A forked child that entered its parent's team would wait for threads that it does not have.
bool isForked() {
  constexpr unsigned kForkedWithoutExec = 0x40;
  std::string status;
  std::getline(std::ifstream("/proc/self/stat"), status, '\0');
  unsigned flags = kForkedWithoutExec;
  sscanf(status.c_str() + status.rfind(')') + 1, " %*c %*d %*d %*d %*d %*d %u", &flags);
  return flags & kForkedWithoutExec;
}

Runtime runtime;
/// The main thread, once it has a team. Any other thread would start a team of its own.
pid_t leader = 0;

pid_t thisThread() { return syscall(SYS_gettid); }

void endTeam() {
  constexpr int kSoftPause = 1;
  if (thisThread() == leader)
    runtime.endThreads(kSoftPause);
}

bool mayLeadTeam() {
  static pid_t process = getpid();
  static const bool wasForked = isForked();
  pid_t thread = thisThread();
  if (thread != process || wasForked)
    return false;
  if (leader == 0 && (runtime = Runtime()).exists()) {
    leader = thread;
    // The team may be there only because of a launch, and must not hang a child's use of PyTorch.
    pthread_atfork(endTeam, nullptr, nullptr);
  }
  return leader == thread;
}

} // namespace

void runInTeam(llvm::function_ref<void(int, int)> member) {
  if (!mayLeadTeam())
    return member(0, 1);
  auto enter = [](void *data) {
    (*static_cast<decltype(member) *>(data))(runtime.number(), runtime.size());
  };
  runtime.parallel(enter, &member, /*threads=*/0, /*flags=*/0);
}

int coresOfBoundTeam() {
  return mayLeadTeam() && runtime.binding() ? std::min(runtime.most(), runtime.cores()) : 0;
}

} // namespace blockdsl
