tool_sources = files('main.c')
tool_sources += files(
  'cc/argv.c',
  'cc/cache.c',
  'cc/clang.c',
  'cc/command.c',
  'cc/link.c',
  'cc/request.c',
)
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
code_sources = files(
  'code/arch/aarch64/decode.c',
  'code/arch/aarch64/use.c',
  'code/arch/x86_64/decode.c',
  'code/arch/x86_64/use.c',
  'code/decoder.c',
  'code/exits.c',
  'code/flow.c',
  'code/frames.c',
  'code/image.c',
  'code/owners.c',
  'code/results.c',
  'code/survey.c',
  'code/sweep.c',
  'code/targets.c',
)
plan_sources = files(
  'plan/answer.c',
  'plan/arch/aarch64/stub.c',
  'plan/arch/x86_64/stub.c',
  'plan/cache.c',
  'plan/planner.c',
  'plan/stubs.c',
  'plan/unwind.c',
  'plan/windows.c',
)
tool_sources += code_sources + plan_sources
tool_sources += files(
  'sleds/binary.c',
  'sleds/command.c',
  'sleds/selection.c',
  'sleds/sledless.c',
  'sleds/ways_out.c',
)
tool_sources += files(
  'record/child.c',
  'record/closing.c',
  'record/control.c',
  'record/launch.c',
  'record/preload.c',
  'record/record.c',
  'record/recording.c',
  'record/remote.c',
  'record/unreached.c',
  'recorder/answers.c',
  'recorder/asked_file.c',
  'recorder/beside.c',
  'recorder/door.c',
  'recorder/isolate.c',
  'recorder/keeper.c',
  'recorder/life.c',
  'recorder/plans.c',
  'recorder/processes.c',
  'recorder/recorder.c',
  'recorder/sweep.c',
  'recorder/values/added_args.c',
  'recorder/values/answer.c',
  'recorder/triggers/saver.c',
  'recorder/triggers/usual.c',
)
tool_sources += files(
  'attach/agent.c',
  'attach/arch' / cpu / 'registers.c',
  'attach/arch' / cpu / 'trampoline.S',
  'attach/attach.c',
  'attach/attachment.c',
  'attach/edits.c',
  'attach/favours.c',
  'attach/load.c',
  'attach/process/calls.c',
  'attach/process/modules.c',
  'attach/process/stacks.c',
  'attach/process/target.c',
  'attach/process/threads.c',
  'attach/process/waits.c',
  'attach/refusals.c',
  'attach/seccomp.c',
  'attach/visit.c',
)
tool_sources += files(
  'base/array.c',
  'base/digits.c',
  'base/flags.c',
  'base/human.c',
  'base/layout.c',
  'base/message.c',
  'base/parallel.c',
  'base/progress.c',
  'base/table.c',
  'base/text.c',
)
tool_sources += files(
  'names/abridge.c',
  'names/demangle.c',
  'names/fit.c',
  'names/symbols.c',
)
missing_names_sources = files(
  'names/block.c',
  'names/complete.c',
  'names/debug_file.c',
  'names/debuginfod.c',
  'names/elf_file.c',
  'names/missing.c',
)
tool_sources += missing_names_sources
value_sources = files(
  'values/arch/aarch64/convention.c',
  'values/arch/x86_64/convention.c',
  'values/decode.c',
  'values/draft.c',
  'values/dwarf/changes.c',
  'values/dwarf/functions.c',
  'values/dwarf/location.c',
  'values/dwarf/signature.c',
  'values/dwarf/types.c',
  'values/expression.c',
  'values/fields.c',
  'values/libcalls.c',
  'values/object.c',
  'values/picking.c',
  'values/place.c',
  'values/recipes.c',
)
tool_sources += value_sources
tool_sources += files(
  'trace/budget.c',
  'trace/calls/cuts.c',
  'trace/calls/edge_store.c',
  'trace/calls/match.c',
  'trace/calls/matcher.c',
  'trace/calls/notes.c',
  'trace/calls/stitch.c',
  'trace/calls/survey.c',
  'trace/calls/untimed.c',
  'trace/calls/walk.c',
  'trace/calls/weights.c',
  'trace/functions/catalog.c',
  'trace/functions/display_names.c',
  'trace/functions/registry.c',
  'trace/input.c',
  'trace/instr_map.c',
  'trace/load.c',
  'trace/open.c',
  'trace/place.c',
  'trace/records.c',
  'trace/request.c',
  'trace/trigger.c',
  'trace/wall_clock.c',
  'trace/warnings.c',
  'trace/yaml_input.c',
)
tool_sources += files(
  'stats/call_tree.c',
  'stats/comparison.c',
  'stats/groups.c',
  'stats/percentiles.c',
  'stats/profile.c',
  'stats/samples.c',
  'stats/stacks.c',
  'stats/statistics.c',
)
tool_sources += files(
  'output/destination.c',
  'output/folded.c',
  'output/gzip.c',
  'output/labels.c',
  'output/sheet.c',
  'output/waits.c',
  'output/yaml_text.c',
)
tool_sources += files(
  'convert/annotations.c',
  'convert/chrome.c',
  'convert/command.c',
  'convert/luge_blocks.c',
  'convert/luge_log.c',
  'convert/perfetto.c',
  'convert/protobuf.c',
  'convert/raw.c',
  'convert/yaml.c',
)
tool_sources += files(
  'report/flame.c',
  'report/flame_svg.c',
  'report/info.c',
  'report/lines.c',
  'report/marks.c',
  'report/regressions.c',
  'report/replay.c',
  'report/report.c',
  'report/rows.c',
  'report/sides.c',
  'report/slowest.c',
  'report/summary.c',
)
tool_sources += files(
  'why/census.c',
  'why/choose.c',
  'why/collect.c',
  'why/command.c',
  'why/detail.c',
  'why/guess.c',
  'why/hints.c',
  'why/list.c',
  'why/meanwhile.c',
  'why/parts.c',
  'why/rows.c',
  'why/values.c',
  'why/verdict.c',
  'why/words.c',
)
tool_sources += files(
  'top/details.c',
  'top/feed.c',
  'top/held_output.c',
  'top/histogram.c',
  'top/live.c',
  'top/screen.c',
  'top/tally.c',
  'top/top.c',
  'top/tracks.c',
  'top/view.c',
  'top/watch.c',
)
tool_sources += files(
  'view/server.c',
  'view/view.c',
)
tool_sources += files(
  'xray/account.c',
  'xray/call_graph.c',
  'xray/common.c',
  'xray/dot.c',
  'xray/dump.c',
  'xray/extract.c',
  'xray/graph.c',
  'xray/graph_diff.c',
  'xray/object_file.c',
  'xray/stack.c',
)
tool_dependencies = [fdr, patcher, capstone, libiberty, threads]
tool_dependencies += [dependency('libdeflate'), dependency('libdw'), dependency('yaml-0.1'), dependency('zlib'), cc.find_library('m')]
tool_dependencies += [dependency('liblzma'), dependency('ncursesw'), libdl]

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
    '-DLUGE_CPU="@0@"'.format(cpu),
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
