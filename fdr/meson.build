# Only its header is used, so libluge needs no library for it.
cc.check_header('xxhash.h', required: true)

fdr_library = static_library(
  'fdr',
  'base/clock.c',
  'base/output.c',
  'base/sparse.c',
  'format/checksum.c',
  'format/decode.c',
  'format/write.c',
  'pool/chunks.c',
  'pool/eviction.c',
  'pool/file.c',
  'pool/log/drain.c',
  'pool/log/pieces.c',
  'pool/log/recover.c',
  'pool/log/save.c',
  'pool/pool.c',
  'pool/read.c',
  'pool/shared.c',
  'protocol/options.c',
  'protocol/outcome.c',
  'read/basic.c',
  'read/block.c',
  'read/index.c',
  'read/log.c',
  'read/rewrite.c',
  'read/window.c',
  include_directories: root,
)
fdr = declare_dependency(link_with: fdr_library)
