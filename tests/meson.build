check = dependency('check', required: get_option('tests'))
if not check.found()
  subdir_done()
endif

# One program for each suite in unit/: its sources beyond unit/NAME.c, and its dependencies.
unit_suites = {
  'complete': {
    'sources': [missing_names_sources, '../tools/base/message.c'],
    'dependencies': [tool_dependencies, declare_dependency(link_args: '-Wl,--build-id')],
  },
  'histogram': {
    'sources': ['../tools/base/array.c', '../tools/base/message.c', '../tools/top/histogram.c'],
  },
  'jump_buffer': {},
  'jumps': {'dependencies': [capstone]},
  'options': {'dependencies': [fdr]},
  'orders': {'dependencies': [fdr]},
  'output': {'dependencies': [fdr]},
  'pool': {
    'sources': ['unit/written_log.c'],
    'dependencies': [fdr, threads, declare_dependency(link_args: '-Wl,--wrap=eviction_spares')],
  },
  'synchronize': {
    'dependencies': [patcher, fdr, threads, declare_dependency(link_args: '-Wl,--wrap=syscall')],
  },
  'values': {
    'sources': [
      '../tools/base/array.c',
      '../tools/base/message.c',
      '../tools/base/table.c',
      '../tools/base/text.c',
      '../tools/values/decode.c',
      '../tools/values/draft.c',
      '../tools/values/expression.c',
    ],
  },
  'write': {'sources': ['unit/written_log.c'], 'dependencies': [fdr]},
  'percentiles': {
    'sources': ['../tools/base/array.c', '../tools/base/message.c', '../tools/stats/percentiles.c'],
  },
  'sled_code': {'dependencies': [patcher, capstone]},
  'sled_map': {'dependencies': [patcher]},
}

foreach name, suite : unit_suites
  test(
    name,
    executable(
      'test-' + name,
      ['unit' / name + '.c', 'unit/main.c'] + suite.get('sources', []),
      include_directories: root,
      pie: true,
      dependencies: [check] + suite.get('dependencies', []),
    ),
    timeout: 300,
  )
endforeach
