#include "tools/output/yaml_text.h"

#include <ctype.h>
#include <stdlib.h>

enum quotes { NO_QUOTES, SINGLE_QUOTES, DOUBLE_QUOTES };

static bool reads_as_another_type(struct bytes bytes)
{
    static const char *const words[] = {"null", "true", "false", "yes", "no",
                                        "on",   "off",  ".inf",  ".nan"};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        if (strlen(words[i]) == bytes.size && !strncasecmp(words[i], bytes.start, bytes.size))
            return true;
    return isdigit((unsigned char)bytes.start[bytes.start[0] == '.' && bytes.size > 1]);
}

static enum quotes quotes_for(struct bytes bytes)
{
    if (!bytes.size)
        return SINGLE_QUOTES;
    bool plain = !strchr(" -", bytes.start[0]) && bytes.start[bytes.size - 1] != ' ' &&
                 !reads_as_another_type(bytes);
    for (size_t i = 0; i < bytes.size; i++) {
        unsigned char c = (unsigned char)bytes.start[i];
        if (c < ' ' || c >= 0x7f)
            return DOUBLE_QUOTES;
        plain = plain && (isalnum(c) || strchr("_-^. ", c));
    }
    return plain ? NO_QUOTES : SINGLE_QUOTES;
}

/* YAML takes some characters for line breaks or refuses them. Returns the number of such a one. */
static unsigned forbidden_character(const uint8_t *at, size_t size)
{
    unsigned number = size == 2   ? (at[0] & 31U) << 6 | (at[1] & 63)
                      : size == 3 ? (at[0] & 15U) << 12 | (at[1] & 63U) << 6 | (at[2] & 63)
                                  : 0;
    return number <= 0xa0 || (number | 1) == 0x2029 || number == 0xfeff || number >= 0xfffe ? number
                                                                                            : 0;
}

static void add_escaped(struct text *text, struct bytes bytes)
{
    static const char special[] = "\0\a\b\t\n\v\f\r\033\"\\", letters[] = "0abtnvfre\"\\";
    for (size_t size; bytes.size; bytes.start += size, bytes.size -= size) {
        const uint8_t *at = (const uint8_t *)bytes.start;
        const char *found = memchr(special, *at, sizeof special - 1);
        size = utf8_size(bytes);
        if (found)
            text_format(text, "\\%c", letters[found - special]);
        else if (!size || *at < ' ' || *at == 0x7f)
            text_format(text, "\\x%02X", *at);
        else if (forbidden_character(at, size))
            text_format(text, "\\u%04X", forbidden_character(at, size));
        else
            text_add(text, at, size);
        size += !size;
    }
}

void text_yaml(struct text *text, struct bytes bytes)
{
    enum quotes quotes = quotes_for(bytes);
    const char *quote = quotes == DOUBLE_QUOTES ? "\"" : quotes == SINGLE_QUOTES ? "'" : "";
    text_put(text, quote);
    if (quotes == DOUBLE_QUOTES)
        add_escaped(text, bytes);
    for (size_t i = 0; quotes != DOUBLE_QUOTES && i < bytes.size; i++) {
        text_add(text, "'", bytes.start[i] == '\'');
        text_add(text, &bytes.start[i], 1);
    }
    text_put(text, quote);
}
