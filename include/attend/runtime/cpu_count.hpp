#pragma once

#include <algorithm>
#include <fstream>
#include <locale>
#include <string>

#include "attend/core/target.hpp"
#include "attend/runtime/system.hpp"

namespace attend::inline ATTEND_ISA {
namespace detail {

/// `cpus`, cut to the whole CPUs that a quota allows. It may be "max" or -1 for no limit.
inline int within_quota(int cpus, std::istream& quota_file, std::istream& period_file) {
  long long quota = 0;
  long long period = 0;
  quota_file.imbue(std::locale::classic());
  period_file.imbue(std::locale::classic());
  const bool limited = quota_file >> quota && period_file >> period && quota > 0 && period > 0;
  return limited ? static_cast<int>(std::min<long long>(cpus, quota / period)) : cpus;
}

/// `cpus`, cut to the quotas of the process's control groups and of their parents. Each line of `groups` is
/// "NUMBER:CONTROLLERS:/GROUP", with no controllers in version 2.
inline int within_cpu_quota(int cpus, const std::string& root, std::istream& groups) {
  for (std::string line; std::getline(groups, line);) {
    const std::size_t first = line.find(':'), second = line.find(":/");
    if (second == line.npos || first == second) continue;
    const std::string controllers = line.substr(first + 1, second - first - 1);
    if (!controllers.empty() && concat(',', controllers, ',').find(",cpu,") == line.npos) continue;
    // The walk ends with the root, which in a container is often the process's own group.
    for (std::string group = '/' + line.substr(second + 1); !group.empty(); group.erase(group.rfind('/'))) {
      if (controllers.empty()) {
        std::ifstream both(root + group + "/cpu.max");
        cpus = within_quota(cpus, both, both);
        continue;
      }
      for (const std::string& mount : {root + "/cpu", root + '/' + controllers}) {
        std::ifstream quota(mount + group + "/cpu.cfs_quota_us"),
            period(mount + group + "/cpu.cfs_period_us");
        cpus = within_quota(cpus, quota, period);
      }
    }
  }
  return std::max(cpus, 1);
}

}  // namespace detail

/// The CPUs that this process can keep busy: the lesser of its affinity mask and its container's quota.
inline int usable_cpus() {
  std::ifstream groups("/proc/self/cgroup");
  return detail::within_cpu_quota(os::allowed_cpus(), "/sys/fs/cgroup", groups);
}

}  // namespace attend::inline ATTEND_ISA
