#pragma once

#include <algorithm>
#include <fstream>
#include <locale>
#include <string>

#include "attend/core/target.hpp"
#include "attend/runtime/system.hpp"

namespace attend::inline ATTEND_ISA {
namespace detail {

/// `cpus`, cut to the whole CPUs that the quotas of a control group and of its parents allow.
inline int within_cpu_quota(int cpus, const std::string& root, std::string group) {
  const auto apply = [&](std::istream& quota_file, std::istream& period_file) {
    long long quota = 0;
    long long period = 0;
    quota_file.imbue(std::locale::classic());
    period_file.imbue(std::locale::classic());
    if (quota_file >> quota && period_file >> period && quota > 0 && period > 0) {
      cpus = static_cast<int>(std::min<long long>(cpus, quota / period));
    }
  };
  std::ifstream quota(root + "/cpu/cpu.cfs_quota_us");  // version 1
  std::ifstream period(root + "/cpu/cpu.cfs_period_us");
  apply(quota, period);
  for (group = concat("//", group); !group.empty(); group.erase(group.rfind('/'))) {  // ends with the root
    std::ifstream both(root + group + "/cpu.max");  // version 2: "QUOTA PERIOD", or "max PERIOD"
    apply(both, both);
  }
  return std::max(cpus, 1);
}

}  // namespace detail

/// The CPUs that this process can keep busy: the lesser of its affinity mask and its container's quota.
inline int usable_cpus() {
  std::ifstream groups("/proc/self/cgroup");
  std::string group;
  for (std::string line; std::getline(groups, line);) {
    if (line.starts_with("0::/")) group = line.substr(4);
  }
  return detail::within_cpu_quota(os::allowed_cpus(), "/sys/fs/cgroup", group);
}

}  // namespace attend::inline ATTEND_ISA
