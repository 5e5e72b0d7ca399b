project(
  'luge',
  'c',
  version: '0.1.0',
  meson_version: '>=1.0.0',
  default_options: ['c_std=c11', 'buildtype=debugoptimized', 'warning_level=2'],
)

cc = meson.get_compiler('c')
cpu = host_machine.cpu_family()
if cpu not in ['x86_64', 'aarch64'] or host_machine.system() != 'linux'
  error('Luge runs on Linux on x86-64 and AArch64')
endif

add_project_arguments('-D_GNU_SOURCE', '-fvisibility=hidden', language: 'c')
add_project_arguments('-include', meson.current_source_dir() / 'fdr/base/older_hosts.h', language: 'c')
root = include_directories('.', 'fdr/base/arch' / cpu, 'patcher/arch' / cpu)

libelf = dependency('libelf')
libiberty = cc.find_library('iberty', has_headers: 'libiberty/demangle.h')
capstone = dependency('capstone', include_type: 'system')
libdl = cc.find_library('dl')
threads = dependency('threads')

subdir('fdr')
subdir('patcher')
subdir('runtime')
subdir('tools')
if not get_option('tests').disabled()
  subdir('tests')
endif
