# What runs between a sled and the saving of vector registers.
# GCC 8 refuses glibc's inline atof() there, which __NO_INLINE__ leaves out.
# A signal handler may unwind from there, and AArch64's PLT has no unwind table.
general_registers_only = static_library(
  'hot',
  'event/calls.c',
  'event/hot.c',
  'event/own_work.c',
  'event/stacks/reach.c',
  'event/timing/fast.c',
  'event/timing/gaps.c',
  'event/timing/samples.c',
  'event/timing/waits.c',
  'event/values/calls.c',
  'event/values/capture.c',
  'event/values/descriptors.c',
  'event/values/encode.c',
  'event/values/libcalls.c',
  'event/values/locks.c',
  'event/values/peek.c',
  c_args: ['-O2', '-mgeneral-regs-only', '-D__NO_INLINE__', '-fno-stack-protector', '-fno-plt'],
  include_directories: root,
)

# libluge.so starts the `luge` that was installed with it, wherever the two have been moved.
bindir_from_libdir = get_option('bindir')
foreach part : get_option('libdir').split('/')
  bindir_from_libdir = '..' / bindir_from_libdir
endforeach

runtime_objects = static_library(
  'runtime',
  'event/arch' / cpu / 'cpu.c',
  'event/arch' / cpu / 'trampolines.S',
  'event/arch/offsets.c',
  'entry/annotate.c',
  'entry/api.c',
  'entry/attach.c',
  'entry/hooks.c',
  'entry/memory_lock.c',
  'entry/startup.c',
  'entry/xray/flags.c',
  'entry/xray/handlers.c',
  'entry/xray/logger.c',
  'entry/xray/messages.c',
  'entry/xray/modes.c',
  'entry/xray/patching.c',
  'event/handlers.c',
  'event/sink.c',
  'event/slow/timing/dropped.c',
  'event/slow/timing/gap.c',
  'event/slow/idle.c',
  'event/slow/missed_calls.c',
  'event/slow/names.c',
  'event/slow/open_calls.c',
  'event/slow/segment.c',
  'event/slow/shadow.c',
  'event/slow/slow.c',
  'event/slow/span.c',
  'event/slow/thread.c',
  'event/slow/trigger.c',
  'event/slow/timing/untimed.c',
  'event/stacks/callers.c',
  'event/stacks/fibers.c',
  'event/stacks/frame_rules.c',
  'event/stacks/switch.c',
  'event/track.c',
  'os/imports.c',
  'os/loaded_file.c',
  'os/lock.c',
  'os/mappings.c',
  'os/memory.c',
  'os/notice.c',
  'os/sanitizers.c',
  'os/spawn.c',
  'session/control.c',
  'session/end.c',
  'session/follow.c',
  'session/fork.c',
  'session/recorder.c',
  'session/service.c',
  'session/session.c',
  'session/start.c',
  'sites/budget/budget.c',
  'sites/budget/throttled.c',
  'sites/choices.c',
  'sites/detours/detoured.c',
  'sites/detours/file_question.c',
  'sites/detours/picks.c',
  'sites/ids.c',
  'sites/module_file.c',
  'sites/module_read.c',
  'sites/modules.c',
  'sites/scopes.c',
  'sites/tails.c',
  'sites/toggles.c',
  'sites/values/book.c',
  'sites/values/recipes.c',
  'sites/values/trust.c',
  'sites/watch.c',
  c_args: [
    '-DLUGE_BINDIR="@0@"'.format(get_option('prefix') / get_option('bindir')),
    '-DLUGE_BINDIR_FROM_LIBDIR="@0@"'.format(bindir_from_libdir),
  ],
  include_directories: root,
  dependencies: libelf.partial_dependency(compile_args: true),
)

# -z now: lazy binding would run the loader inside an event. -z nodelete: sleds point at us for good.
libluge = shared_library(
  'luge',
  'os/loader_shared.c',
  include_directories: root,
  link_whole: [runtime_objects, general_registers_only],
  dependencies: [fdr, patcher, libdl, threads],
  link_args: [
    '-Wl,--version-script=' + meson.current_source_dir() / 'libluge.map',
    '-Wl,-Bsymbolic-functions,-z,now,-z,nodelete',
  ],
  link_depends: 'libluge.map',
  soversion: 0,
  install: true,
)

# One object with only the public names left global, so that none of ours meets one of the program's.
custom_target(
  'libluge.a',
  input: [
    runtime_objects,
    general_registers_only,
    static_library('loader_static', 'os/loader_static.c', include_directories: root),
    fdr_library,
    patcher_library,
  ],
  output: 'libluge.a',
  command: [
    find_program('prelink'),
    '@OUTPUT@',
    files('libluge.map'),
    find_program('objcopy'),
    find_program('ar'),
    '@INPUT@',
    cc.cmd_array(),
  ],
  build_by_default: true,
  install: true,
  install_dir: get_option('libdir'),
)

static_library('luge-catch', 'entry/wrap_catch.c', install: true)

subdir('preload')
custom_target(
  'preload',
  input: ['preload/platforms.py', preload_library],
  output: 'luge',
  command: [find_program('python3'), '@INPUT0@', cpu, '@INPUT1@', '@OUTPUT@'],
  install: true,
  install_dir: get_option('libdir'),
)

# For `luge cc`, which looks for these beside libluge.
static_library(
  'luge-map',
  '../tools/cc/files/kept_map.c',
  c_args: cpu == 'x86_64' ? '-fcf-protection' : '-mbranch-protection=standard',
  install: true,
)
import('fs').copyfile(
  '../tools/cc/files/luge.specs',
  install: true,
  install_dir: get_option('libdir'),
)
static_needs = run_command(
  find_program('pkgconfig', 'pkg-config'),
  ['--static', '--libs-only-l', 'libelf'],
  env: environment(
    {'PKG_CONFIG_PATH': libelf.get_variable(pkgconfig: 'pcfiledir')},
    method: 'prepend',
  ),
  check: true,
).stdout().split() + ['-ldl', '-lpthread']
configure_file(
  input: '../tools/cc/files/libluge-needs.ld.in',
  output: 'libluge-needs.ld',
  configuration: {'LIBRARIES': ' '.join(static_needs)},
  install_dir: get_option('libdir'),
)

install_headers('include/luge.h')
install_subdir('include/xray', install_dir: get_option('includedir') / 'luge')

import('pkgconfig').generate(
  name: 'luge',
  description: 'The runtime of Luge, a function-call tracer',
  subdirs: ['.', 'luge'],
  libraries: [
    '-L${libdir}',
    '-Wl,-rpath,${libdir}',
    '-Wl,--push-state,--no-as-needed,-u,luge_start,-lluge,--pop-state',
  ],
  libraries_private: static_needs,
  unescaped_variables: [
    'clang_sleds=-Xclang -fxray-instrument -Xclang -fxray-instruction-threshold=1',
    'gcc_sleds=-wrapper ' + '${prefix}' / get_option('bindir') / 'luge,cc,--gcc-step,--',
  ],
)
