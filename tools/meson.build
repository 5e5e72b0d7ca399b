tool_sources = files('main.c', 'base/message.c')
tool_sources += files('cc/argv.c', 'cc/clang.c', 'cc/command.c', 'cc/request.c', 'base/layout.c')
tool_sources += files(
  'cc/gcc/aarch64.c',
  'cc/gcc/assembly.c',
  'cc/gcc/choice.c',
  'cc/gcc/exits.c',
  'cc/gcc/facts.c',
  'cc/gcc/map_names.c',
  'cc/gcc/rewrite.c',
  'cc/gcc/step.c',
  'cc/gcc/x86_64.c',
)
tool_sources += files('sleds/binary.c', 'sleds/command.c', 'sleds/ways_out.c')
tool_sources += files(
  'record/child.c',
  'record/closing.c',
  'record/control.c',
  'record/preload.c',
  'record/record.c',
  'record/remote.c',
)
trace_sources = files(
  'base/array.c',
  'base/destination.c',
  'base/digits.c',
  'base/flags.c',
  'base/gzip.c',
  'base/parallel.c',
  'base/progress.c',
  'base/table.c',
  'base/text.c',
  'base/yaml_text.c',
  'trace/abridge.c',
  'trace/catalog.c',
  'trace/cuts.c',
  'trace/debug_file.c',
  'trace/demangle.c',
  'trace/edge_store.c',
  'trace/functions.c',
  'trace/input.c',
  'trace/load.c',
  'trace/match.c',
  'trace/names.c',
  'trace/open.c',
  'trace/place.c',
  'trace/records.c',
  'trace/request.c',
  'trace/stitch.c',
  'trace/survey.c',
  'trace/symbols.c',
  'trace/walk.c',
  'trace/warnings.c',
  'trace/yaml_input.c',
)
convert_sources = files(
  'convert/chrome.c',
  'convert/command.c',
  'convert/perfetto.c',
  'convert/protobuf.c',
  'convert/raw.c',
  'convert/totals.c',
  'convert/yaml.c',
)
report_sources = files(
  'report/flame.c',
  'report/flame_svg.c',
  'base/human.c',
  'report/lines.c',
  'report/percentiles.c',
  'report/profile.c',
  'report/replay.c',
  'report/report.c',
  'report/sheet.c',
  'report/slowest.c',
  'report/stacks.c',
  'report/summary.c',
  'view/server.c',
  'view/view.c',
)
tool_sources += trace_sources + convert_sources
tool_sources += files(
  'xray/account.c',
  'xray/call_graph.c',
  'xray/common.c',
  'xray/dot.c',
  'xray/dump.c',
  'xray/extract.c',
  'xray/graph.c',
  'xray/graph_diff.c',
  'xray/latencies.c',
  'xray/stack.c',
) + report_sources
tool_dependencies = [fdr, patcher, capstone, libiberty, threads]
tool_dependencies += [dependency('libdeflate'), dependency('libdw'), dependency('yaml-0.1'), dependency('zlib'), cc.find_library('m')]

# embedded.h has the text of these files as string literals.
embedded = {}
foreach name, file : {'FLAME_JS': 'report/flame.js', 'PAGE_HTML': 'view/page.html'}
  text = import('fs').read(file).replace('\\', '\\\\').replace('"', '\\"').replace('\n', '\\n')
  embedded += {name: '"' + text + '"'}
endforeach
configure_file(output: 'embedded.h', configuration: embedded)

luge = executable(
  'luge',
  tool_sources,
  c_args: [
    '-DLUGE_VERSION="@0@"'.format(meson.project_version()),
    '-DLUGE_BINDIR="@0@"'.format(get_option('prefix') / get_option('bindir')),
    '-DLUGE_LIBDIR="@0@"'.format(get_option('prefix') / get_option('libdir')),
    '-DLUGE_INCLUDEDIR="@0@"'.format(get_option('prefix') / get_option('includedir')),
    '-DLUGE_SOURCE_INCLUDEDIR="@0@"'.format(meson.project_source_root() / 'runtime/include'),
  ],
  include_directories: root,
  dependencies: tool_dependencies,
  install: true,
)

subdir('help')
