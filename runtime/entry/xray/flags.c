#include "runtime/entry/xray/flags.h"

#include "fdr/protocol/options.h"
#include "runtime/event/process.h"
#include "runtime/os/notice.h"

#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SEPARATORS " \t\r\n:,"

EXPORT __attribute__((weak)) extern const char *__xray_default_options(void);

enum flag_kind { FLAG_BOOL, FLAG_NUMBER, FLAG_TEXT, FLAG_IGNORED };

#define FLAG(name, kind) {#name, kind, offsetof(struct xray_flags, name)}
#define IGNORED(name) {#name, FLAG_IGNORED, 0}

/* The ignored ones tune what Luge does not have: a wait before the flush, and limits on depth. */
static const struct flag {
    const char *name;
    enum flag_kind kind;
    size_t offset;
} known[] = {
    FLAG(patch_premain, FLAG_BOOL),
    FLAG(xray_mode, FLAG_TEXT),
    FLAG(xray_logfile_base, FLAG_TEXT),
    FLAG(xray_naive_log, FLAG_BOOL),
    FLAG(xray_fdr_log, FLAG_BOOL),
    FLAG(xray_naive_log_func_duration_threshold_us, FLAG_NUMBER),
    FLAG(xray_fdr_log_func_duration_threshold_us, FLAG_NUMBER),
    FLAG(func_duration_threshold_us, FLAG_NUMBER),
    FLAG(buffer_size, FLAG_NUMBER),
    FLAG(buffer_max, FLAG_NUMBER),
    FLAG(no_file_flush, FLAG_BOOL),
    IGNORED(grace_period_ms),
    IGNORED(max_stack_depth),
    IGNORED(thread_buffer_size),
    IGNORED(verbosity),
    IGNORED(help),
    IGNORED(log_path),
    IGNORED(xray_page_size_override),
    IGNORED(xray_naive_log_max_stack_depth),
    IGNORED(xray_naive_log_thread_buffer_size),
    IGNORED(xray_fdr_log_grace_period_ms),
    IGNORED(xray_fdr_log_grace_period_us),
};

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
    } else if (flag->kind == FLAG_BOOL) {
        bool truth;
        if (!parse_flag(value, &truth))
            return false;
        *(uint64_t *)field = truth;
    }
    return true;
}

/* `source` names the text in messages; NULL keeps quiet. */
static void parse(struct xray_flags *flags, const char *text, const char *source)
{
    while (text && *(text += strspn(text, SEPARATORS))) {
        const char *name = text;
        int name_length = (int)strcspn(name, "=" SEPARATORS);
        text += name_length + (name[name_length] == '=');
        char quote[] = {(char)(*text == '"' || *text == '\'' ? *text++ : 0), 0}, value[PATH_MAX];
        size_t length = strcspn(text, *quote ? quote : SEPARATORS);
        snprintf(value, sizeof value, "%.*s", (int)length, text);
        text += length + (*quote && text[length]);

        const struct flag *flag = known, *end = known + sizeof known / sizeof *known;
        while (flag < end &&
               (strncmp(flag->name, name, (size_t)name_length) != 0 || flag->name[name_length]))
            flag++;
        if (flag == end && source)
            notice("%s: unknown flag '%.*s' is ignored; XRay's flags are listed in Luge's manual, "
                   "xray.md",
                   source, name_length, name);
        else if (flag < end && !store(flags, flag, value) && source)
            notice("%s: %s='%s' is ignored; give %s", source, flag->name, value,
                   flag->kind == FLAG_BOOL ? "true or false" : "a whole number");
    }
}

bool xray_is_configured(void)
{
    return __xray_default_options || secure_getenv("XRAY_OPTIONS");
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
        parse(flags, __xray_default_options(), report ? "__xray_default_options()" : NULL);
    parse(flags, secure_getenv("XRAY_OPTIONS"), report ? "XRAY_OPTIONS" : NULL);
}

void xray_read_mode_flags(struct xray_flags *flags, bool is_fdr, const char *config)
{
    const char *variable = is_fdr ? "XRAY_FDR_OPTIONS" : "XRAY_BASIC_OPTIONS";
    flags->func_duration_threshold_us = is_fdr ? flags->xray_fdr_log_func_duration_threshold_us
                                               : flags->xray_naive_log_func_duration_threshold_us;
    parse(flags, secure_getenv(variable), variable);
    parse(flags, config, is_fdr ? "xray-fdr" : "xray-basic");
}
