#include "runtime/entry/xray/flags.h"

#include "fdr/protocol/options.h"
#include "runtime/entry/xray/messages.h"
#include "runtime/event/process.h"
#include "runtime/os/notice.h"

#include <errno.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#define SEPARATORS " \t\r\n:,"

EXPORT __attribute__((weak)) extern const char *__xray_default_options(void);

enum { DEEPEST_INCLUDE = 8 };

/* Where a flag may be given: a mode's variable and configuration, or XRAY_OPTIONS. */
enum { GENERAL = MODE_COUNT, PLACE_COUNT };

const char xray_mode_names[MODE_COUNT][sizeof "xray-profiling"] = {"xray-fdr", "xray-basic",
                                                                   "xray-profiling"};
static const char *const variables[PLACE_COUNT] = {"XRAY_FDR_OPTIONS", "XRAY_BASIC_OPTIONS",
                                                   "XRAY_PROFILING_OPTIONS", "XRAY_OPTIONS"};

enum flag_kind { FLAG_BOOL, FLAG_NUMBER, FLAG_TEXT, FLAG_INCLUDE, FLAG_INCLUDE_IF_EXISTS };

#define FLAG(place, name, kind) {#name, place, kind, offsetof(struct xray_flags, name)}

static const struct flag {
    const char *name;
    int place;
    enum flag_kind kind;
    size_t offset;
} known[] = {
    FLAG(GENERAL, patch_premain, FLAG_BOOL),
    FLAG(GENERAL, xray_mode, FLAG_TEXT),
    FLAG(GENERAL, xray_logfile_base, FLAG_TEXT),
    FLAG(GENERAL, verbosity, FLAG_NUMBER),
    FLAG(GENERAL, help, FLAG_BOOL),
    FLAG(GENERAL, log_path, FLAG_TEXT),
    FLAG(GENERAL, log_exe_name, FLAG_BOOL),
    FLAG(GENERAL, log_suffix, FLAG_TEXT),
    {"include", GENERAL, FLAG_INCLUDE, 0},
    {"include_if_exists", GENERAL, FLAG_INCLUDE_IF_EXISTS, 0},
    FLAG(GENERAL, xray_naive_log, FLAG_BOOL),
    FLAG(GENERAL, xray_fdr_log, FLAG_BOOL),
    FLAG(GENERAL, xray_naive_log_func_duration_threshold_us, FLAG_NUMBER),
    FLAG(GENERAL, xray_fdr_log_func_duration_threshold_us, FLAG_NUMBER),
    FLAG(MODE_FDR, func_duration_threshold_us, FLAG_NUMBER),
    FLAG(MODE_FDR, buffer_size, FLAG_NUMBER),
    FLAG(MODE_FDR, buffer_max, FLAG_NUMBER),
    FLAG(MODE_FDR, no_file_flush, FLAG_BOOL),
    FLAG(MODE_BASIC, func_duration_threshold_us, FLAG_NUMBER),
    FLAG(MODE_PROFILING, no_flush, FLAG_BOOL),
};
enum { KNOWN_COUNT = sizeof known / sizeof *known };

/* These tune what Luge does not have: waits before a flush, and limits on depth and memory. LLVM
 * also takes all that its sanitizers have in common. Each name has a space on either side. */
static const char *const without_effect[PLACE_COUNT] = {
    [MODE_FDR] = " grace_period_ms ",
    [MODE_BASIC] = " max_stack_depth thread_buffer_size ",
    [MODE_PROFILING] = " buffers_max global_allocator_max grace_period_ms per_thread_allocator_max "
                       "stack_allocator_max ",
    [GENERAL] =
        " xray_fdr_log_grace_period_ms xray_fdr_log_grace_period_us xray_naive_log_max_stack_depth "
        "xray_naive_log_thread_buffer_size xray_page_size_override"
        " abort_on_error allocator_may_return_null allocator_release_to_os_interval_ms "
        "allow_addr2line allow_user_segv_handler can_use_proc_maps_statm check_printf "
        "clear_shadow_mmap_threshold cloak_sanitizer_signal_handlers color compress_stack_depot "
        "cov_8bit_counters_out cov_pcs_out coverage coverage_dir decorate_proc_maps "
        "dedup_token_length demangle detect_deadlocks detect_invalid_join detect_leaks "
        "detect_write_exec disable_coredump dump_instruction_bytes dump_registers "
        "enable_symbolizer_markup exitcode external_symbolizer_path fast_unwind_on_check "
        "fast_unwind_on_fatal fast_unwind_on_malloc full_address_space handle_abort handle_ioctl "
        "handle_segv handle_sigbus handle_sigfpe handle_sigill handle_sigtrap hard_rss_limit_mb "
        "heap_profile html_cov_report intercept_intrin intercept_memcmp intercept_memmem "
        "intercept_send intercept_stat intercept_strchr intercept_strcmp intercept_strlen "
        "intercept_strndup intercept_strpbrk intercept_strspn intercept_strstr intercept_strtok "
        "intercept_tls_get_addr leak_check_at_exit legacy_pthread_cond log_fallback_to_stderr "
        "log_to_syslog malloc_context_size max_allocation_size_mb mmap_limit_mb "
        "no_huge_pages_for_shadow print_cmdline print_module_map print_summary print_suppressions "
        "sancov_path soft_rss_limit_mb stack_trace_format strict_memcmp strict_string_checks "
        "strip_env strip_path_prefix suppress_equal_pcs symbolize symbolize_inline_frames "
        "symbolize_vs_style test_only_emulate_no_memorymap test_only_replace_dlopen_main_program "
        "use_madv_dontdump use_sigaltstack verify_interceptors ",
};

struct source {
    int place;
    const char *name; /* For messages; NULL keeps quiet. */
    int depth;        /* Of includes. */
};

static void parse(struct xray_flags *flags, const char *text, struct source source);

static const struct flag *find(int place, const char *name)
{
    for (const struct flag *flag = known; flag < known + KNOWN_COUNT; flag++)
        if (flag->place == place && !strcmp(flag->name, name))
            return flag;
    return NULL;
}

static bool is_known(int place, const char *name)
{
    for (const char *at = without_effect[place]; *name && (at = strstr(at + 1, name));)
        if (at[-1] == ' ' && at[strlen(name)] == ' ')
            return true;
    return find(place, name);
}

/* %b is the program's name, %d its folder, and %p the process's id. The caller frees the result. */
static char *expand(const char *pattern)
{
    char *path = NULL, *program = realpath("/proc/self/exe", NULL);
    size_t size;
    FILE *out = open_memstream(&path, &size);
    for (const char *at = pattern; out && *at;) {
        size_t taken = strlen("%b");
        if (!strncmp(at, "%b", taken))
            fputs(program ? basename(program) : program_invocation_short_name, out);
        else if (!strncmp(at, "%d", taken) && program)
            fwrite(program, 1, (size_t)(strrchr(program, '/') - program), out);
        else if (!strncmp(at, "%p", taken))
            fprintf(out, "%d", getpid());
        else
            fwrite(at, 1, taken = 1, out);
        at += taken;
    }
    if (out)
        fclose(out);
    free(program);
    return path;
}

static void include(struct xray_flags *flags, const char *pattern, bool must_exist,
                    struct source source)
{
    char *path = expand(pattern), *text = NULL;
    size_t size = 0;
    errno = ELOOP;
    FILE *file = path && source.depth < DEEPEST_INCLUDE ? fopen(path, "re") : NULL;
    if (file && getdelim(&text, &size, '\0', file) >= 0)
        parse(flags, text,
              (struct source){source.place, source.name ? path : NULL, source.depth + 1});
    else if (source.name && (file ? ferror(file) : must_exist || errno != ENOENT))
        notice("%s: cannot include %s: %s", source.name, pattern, strerror(errno));
    if (file)
        fclose(file);
    free(text);
    free(path);
}

static bool store(struct xray_flags *flags, const struct flag *flag, const char *value)
{
    void *field = (char *)flags + flag->offset;
    char *end;
    if (flag->kind == FLAG_TEXT) {
        memcpy(field, value, strlen(value) + 1);
    } else if (flag->kind == FLAG_NUMBER) {
        uint64_t number = strtoull(value, &end, 10);
        if (*value < '0' || *value > '9' || *end || number > INT32_MAX * 1024ULL)
            return false;
        *(uint64_t *)field = number;
    } else {
        bool truth;
        if (!parse_flag(value, &truth))
            return false;
        *(uint64_t *)field = truth;
    }
    return true;
}

static void report_unknown(const char *name, struct source source)
{
    for (int place = 0; place < PLACE_COUNT; place++) {
        if (!is_known(place, name))
            continue;
        /* Programs give one configuration to whichever mode they choose. */
        if (place == GENERAL || source.place == GENERAL || xray_is_verbose())
            notice("%s: '%s' is ignored here; it is a flag of %s", source.name, name,
                   variables[place]);
        return;
    }
    notice("%s: unknown flag '%s' is ignored; XRAY_OPTIONS=help=1 lists the flags", source.name,
           name);
}

static void apply(struct xray_flags *flags, const char *name, const char *value,
                  struct source source)
{
    const struct flag *flag = find(source.place, name);
    if (!flag) {
        if (source.name && !is_known(source.place, name))
            report_unknown(name, source);
    } else if (flag->kind == FLAG_INCLUDE || flag->kind == FLAG_INCLUDE_IF_EXISTS) {
        include(flags, value, flag->kind == FLAG_INCLUDE, source);
    } else if (!store(flags, flag, value) && source.name) {
        notice("%s: %s='%s' is ignored; give %s", source.name, name, value,
               flag->kind == FLAG_BOOL ? "true or false" : "a whole number");
    }
}

static void parse(struct xray_flags *flags, const char *text, struct source source)
{
    while (text && *(text += strspn(text, SEPARATORS))) {
        char name[NAME_MAX], value[PATH_MAX];
        size_t length = strcspn(text, "=" SEPARATORS);
        snprintf(name, sizeof name, "%.*s", (int)length, text);
        text += length + (text[length] == '=');
        char quote[] = {(char)(*text == '"' || *text == '\'' ? *text++ : 0), 0};
        length = strcspn(text, *quote ? quote : SEPARATORS);
        snprintf(value, sizeof value, "%.*s", (int)length, text);
        text += length + (*quote && text[length]);
        apply(flags, name, value, source);
    }
}

bool xray_is_configured(void)
{
    return __xray_default_options || secure_getenv(variables[GENERAL]);
}

void xray_read_flags(struct xray_flags *flags)
{
    static _Atomic bool reported;
    bool report = !atomic_exchange(&reported, true);
    *flags = (struct xray_flags){
        .xray_logfile_base = "xray-log.",
        .xray_naive_log_func_duration_threshold_us = 5,
        .xray_fdr_log_func_duration_threshold_us = 5,
        .buffer_size = 16384,
        .buffer_max = 100,
    };
    if (__xray_default_options)
        parse(flags, __xray_default_options(),
              (struct source){GENERAL, report ? "__xray_default_options()" : NULL, 0});
    parse(flags, secure_getenv(variables[GENERAL]),
          (struct source){GENERAL, report ? variables[GENERAL] : NULL, 0});
}

void xray_read_mode_flags(struct xray_flags *flags, enum xray_mode mode, const char *config)
{
    flags->func_duration_threshold_us =
        mode == MODE_FDR     ? flags->xray_fdr_log_func_duration_threshold_us
        : mode == MODE_BASIC ? flags->xray_naive_log_func_duration_threshold_us
                             : 0;
    parse(flags, secure_getenv(variables[mode]), (struct source){(int)mode, variables[mode], 0});
    parse(flags, config, (struct source){(int)mode, xray_mode_names[mode], 0});
}

void xray_list_flags(void)
{
    xray_say(
        "XRay's flags that have an effect under Luge; its manual's xray.md has their meanings:");
    for (const struct flag *flag = known; flag < known + KNOWN_COUNT; flag++)
        xray_say("  %-22s  %s", variables[flag->place], flag->name);
}
