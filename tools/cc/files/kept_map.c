/* Linked into programs, not into `luge`. A reference to the start of a section keeps all sections
 * of that name from gold's --gc-sections. */
extern const char __start_xray_instr_map[] __attribute__((weak, visibility("hidden")));

const char *const luge_kept_map = __start_xray_instr_map;
