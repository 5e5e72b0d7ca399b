patcher_library = static_library(
  'patcher',
  'arch/aarch64/sled.c',
  'arch/x86_64/sled.c',
  'check.c',
  'function_names.c',
  'globs.c',
  'live.c',
  'lost_sleds.c',
  'sled_map.c',
  include_directories: root,
  dependencies: libelf,
)
patcher = declare_dependency(link_with: patcher_library, dependencies: [libelf, libiberty])
