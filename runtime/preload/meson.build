# -init, because a constructor would need a relocation, which some linkers pack in a new way.
preload_library = shared_module(
  'luge-preload',
  'preload.c',
  c_args: ['-ffreestanding', '-fno-stack-protector'],
  link_args: ['-nostdlib', '-Wl,-init=preload_start'],
  override_options: ['b_coverage=false', 'b_sanitize=none'],
)
