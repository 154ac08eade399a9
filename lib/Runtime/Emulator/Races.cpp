// Each agent stamps its accesses with its own count, and each thread knows up to which count it is
// ordered after every agent. A barrier gives the threads that wait all that the arriving ones knew.
// An access races with an earlier, conflicting one whose stamp its thread does not know:
//
//     thread 0    store, stamped (0, 5);  barrier;  store, stamped (0, 6)
//     thread 1                            barrier;  load
//
// Thread 1 knows thread 0 up to 5. So it may load the bytes of the first store, but not those of
// the second. A second clock counts only what also lies before a proxy fence, and an access by TMA
// or `wgmma` must find the threads' own accesses in that one too.

#include "lib/Runtime/Emulator/Races.h"

#include <algorithm>

namespace blockdsl::emulator {

static void merge(Clock &clock, const SharedClock &other) {
  if (!other)
    return;
  clock.resize(std::max(clock.size(), other->size()));
  for (size_t agent = 0; agent < other->size(); ++agent)
    clock[agent] = std::max(clock[agent], (*other)[agent]);
}

bool Past::includes(Stamp stamp) const {
  Stamp mine = own[stamp.agent % kAgentsPerThread];
  return (mine.agent == stamp.agent && mine.time >= stamp.time) ||
         (learnt && stamp.agent < learnt->size() && (*learnt)[stamp.agent] >= stamp.time);
}

View::View(uint32_t thread, uint32_t firstOfWarp) {
  for (Agent kind : {Itself, Copies, Stores, Products})
    ordered.own[kind] = {(kind == Products ? firstOfWarp : thread) * kAgentsPerThread + kind,
                         kind == Itself};
}

void View::fenceProxy() {
  fenced = ordered;
  ++ordered.own[Itself].time;
}

void Signal::Part::include(Stamp stamp) {
  gathered.resize(std::max<size_t>(gathered.size(), stamp.agent + 1));
  gathered[stamp.agent] = std::max(gathered[stamp.agent], stamp.time);
}

void Signal::Part::release(const Past &past) {
  if (released != past.learnt)
    merge(gathered, released = past.learnt);
  for (Stamp stamp : past.own)
    include(stamp);
}

void Signal::Part::acquire(Past &past) {
  if (!after || before != past.learnt) {
    Clock both;
    merge(both, before = past.learnt);
    merge(both, published);
    after = published && both == *published ? published : std::make_shared<Clock>(std::move(both));
  }
  past.learnt = after;
}

void Signal::release(View &view) {
  ordered.release(view.ordered);
  fenced.release(view.fenced);
  ++view.ordered.own[Itself].time;
}

void Signal::publish() {
  for (Part *part : {&ordered, &fenced}) {
    part->published = std::make_shared<Clock>(part->gathered);
    part->after = nullptr;
  }
}

void Signal::acquire(View &view) {
  ordered.acquire(view.ordered);
  fenced.acquire(view.fenced);
}

static std::string describeRace(const History::Access &earlier, const char *missing, Use later) {
  static const char *const kNames[] = {"a load",  "a store",     "an atomic", "a cp.async",
                                       "a wgmma", "a TMA store", "a TMA load"};
  return std::string("a race on shared memory: ") + missing + " lies between " +
         kNames[int(earlier.use)] + " in thread " + std::to_string(earlier.thread) + " and " +
         kNames[int(later)];
}

std::string History::add(const Access &access, const View &view) {
  Use use = access.use;
  auto &alike = use == Use::Add                                                 ? additions
                : use == Use::Load || use == Use::Wgmma || use == Use::TmaStore ? reads
                                                                                : writes;
  for (std::vector<Access> *list : {&reads, &additions, &writes}) {
    if (list == &alike && list != &writes)
      continue;
    for (Access &earlier : *list) {
      if (!(earlier.bytes & access.bytes))
        continue;
      if (!view.ordered.includes(earlier.stamp))
        return describeRace(earlier, "no barrier or wait", use);
      if (use >= Use::Wgmma && earlier.use < Use::Wgmma && !view.fenced.includes(earlier.stamp))
        return describeRace(earlier, "no proxy fence", use);
      if (&alike == &writes)
        earlier.bytes &= ~access.bytes;
    }
    list->erase(std::remove_if(list->begin(), list->end(), [](Access &a) { return !a.bytes; }),
                list->end());
  }
  if (!alike.empty() && alike.back().stamp.agent == access.stamp.agent &&
      alike.back().bytes == access.bytes)
    alike.pop_back();
  alike.push_back(access);
  return "";
}

} // namespace blockdsl::emulator
