#include "tools/names/demangle.h"

#include "patcher/sled_map.h"

#include <libiberty/demangle.h>
#include <setjmp.h>

/* The demangler's stack grows with the mangled name. Substitutions can make a short one stand for
 * gigabytes. */
enum { MANGLED_MAX = 16 << 10, DEMANGLED_MAX = 256 << 10, STEM_MAX = 1024 };

struct sink {
    struct text *out;
    size_t start;
    jmp_buf too_long;
};

static void append(const char *bytes, size_t size, void *context)
{
    struct sink *sink = context;
    if (sink->out->size - sink->start > DEMANGLED_MAX)
        longjmp(sink->too_long, 1);
    text_add(sink->out, bytes, size);
}

static bool attempt(int (*demangler)(const char *, int, demangle_callbackref, void *),
                    const char *raw_name, int style, struct text *out)
{
    struct sink sink = {.out = out, .start = out->size};
    if (!setjmp(sink.too_long))
        if (demangler(raw_name, style, append, &sink) && out->size > sink.start)
            return true;
    out->size = sink.start;
    return false;
}

static bool has_no_parameters(struct bytes name)
{
    const char *close = memrchr(name.start, ')', name.size);
    return close && close > name.start && close[-1] == '(';
}

/* Compilers add to the mangling faster than libiberty learns it, mostly in template arguments. This
 * finds the longest start of the name that reads as a function of its own. */
static bool demangle_stem(const char *raw_name, int style, struct text *out)
{
    struct text stem = {0}, found = {0};
    size_t start = out->size;
    for (size_t size = strlen("_Z1f"); size <= STEM_MAX && raw_name[size - 1] && raw_name[size];
         size++) {
        if (raw_name[size] != 'I' && raw_name[size] != 'E')
            continue;
        stem.size = found.size = 0;
        text_add(&stem, raw_name, size);
        text_put(&stem, raw_name[2] == 'N' ? "Ev" : "v");
        if (!attempt(cplus_demangle_v3_callback, text_string(&stem), style, &found) ||
            !has_no_parameters((struct bytes){found.start, found.size}))
            continue;
        out->size = start;
        text_add(out, found.start,
                 (size_t)((char *)memrchr(found.start, '(', found.size) - found.start));
        text_put(out, raw_name[size] == 'I' ? "<...>" : "(...)");
    }
    text_free(&stem);
    text_free(&found);
    return out->size > start;
}

static bool demangle_symbol(const char *raw_name, bool whole, struct text *out)
{
    if (raw_name[0] != '_' || (raw_name[1] != 'Z' && raw_name[1] != 'R') ||
        strlen(raw_name) > MANGLED_MAX)
        return false;
    /* Rust's older names, which end in a hash, are valid C++ too. */
    if ((raw_name[1] == 'R' || strstr(raw_name, "17h")) &&
        attempt(rust_demangle_callback, raw_name, DMGL_ANSI, out))
        return true;
    int style = DMGL_ANSI | DMGL_PARAMS | DMGL_NO_RECURSE_LIMIT | (whole ? 0 : DMGL_RET_DROP);
    return attempt(cplus_demangle_v3_callback, raw_name, style, out) ||
           (!whole && raw_name[2] && demangle_stem(raw_name, style, out));
}

bool demangle(const char *raw_name, bool whole, struct text *out)
{
    if (!strstr(raw_name, SLED_NAME_SEPARATOR))
        return demangle_symbol(raw_name, whole, out);
    struct text symbol = {0};
    for (const char *rest = raw_name, *name; (name = rest);) {
        symbol.size = 0;
        text_add(&symbol, name, sled_name_next(&rest));
        if (!demangle_symbol(text_string(&symbol), whole, out))
            text_add(out, symbol.start, symbol.size);
        text_put(out, rest ? SLED_NAME_SEPARATOR : "");
    }
    text_free(&symbol);
    return true;
}

size_t demangle_count_parameters(const char *raw_name)
{
    struct text name = {0};
    const char *end = demangle(raw_name, true, &name) ? strrchr(text_string(&name), ')') : NULL;
    size_t count = end && end > name.start && !strchr("(.", end[-1]);
    int depth = 1;
    for (const char *at = end; at && at > name.start && depth;) {
        at--;
        depth += (strchr(")>]}", *at) != NULL) - (strchr("(<[{", *at) != NULL);
        count += depth == 1 && *at == ',';
    }
    text_free(&name);
    return count;
}

struct bytes whole_name(const char *raw_name, bool demangled, struct text *scratch)
{
    scratch->size = 0;
    return demangled && demangle(raw_name, true, scratch)
               ? (struct bytes){scratch->start, scratch->size}
               : bytes_of(raw_name);
}
