/* What only a look at a whole file shows: its functions, and every place in them that control can
 * reach from elsewhere. Where the survey is unsure, it marks too much. */
#ifndef TOOLS_CODE_SURVEY_H
#define TOOLS_CODE_SURVEY_H

#include "tools/code/decoder.h"
#include "tools/code/frames.h"

/* For each byte of code. */
enum mark {
    MARK_START = 1 << 0,  /* Of an instruction. */
    MARK_TARGET = 1 << 1, /* Of a direct jump. */
    MARK_ANCHOR = 1 << 2, /* Reached by other means than a direct jump of its own function. */
    MARK_CALLED = 1 << 3, /* Or named by a function's symbol. */
    MARK_LABEL = 1 << 4,  /* Its address is a value somewhere. */
    MARK_CASE = 1 << 5,   /* Of a jump table. */
    MARK_FREE = 1 << 6,   /* Padding that nothing runs. */
    MARK_FIXED = 1 << 7,  /* It must stay where and as it is. */
};

enum { NO_PART = UINT32_MAX };

/* The code of one frame entry: a function, or the cold part that a compiler split off one. */
struct part {
    const struct frame_entry *entry;
    uint64_t start, end;
    bool starts_frameless;
    bool has_caller; /* Unlike the first function of a process or a thread. */
    bool is_named_cold;
    bool is_among_labels; /* An array of the labels of the frame entry before it leads here too. */
    uint32_t owner;       /* Itself for a function; NO_PART for the linker's PLT. */
    uint32_t next;        /* From a function through its cold parts, by address, to NO_PART. */
    /* For a function, the rest covers its cold parts too. */
    uint32_t tables;     /* How many tables of relative jumps it refers to. */
    const char *refusal; /* Why its control flow is not known, or NULL. */
    bool uses_red_zone;
    bool has_indirect_jump;
    bool may_return_flags;
    bool has_label_taken; /* Some instruction computes an address inside it. */
};

/* A word of data that holds the address of a place within a function. */
struct label_slot {
    uint64_t address, label;
};

struct survey {
    const struct image *image;
    struct decoder *decoder;
    struct frames frames;
    struct part *parts; /* By address. They do not overlap. */
    size_t part_count;
    struct label_slot *label_slots; /* By address. */
    size_t label_slot_count;
    uint8_t *marks; /* From image->code_start up to and including code_end. */
};

/* Returns NULL, or why the file has no functions to show. Call survey_close() either way. */
const char *survey_open(struct survey *survey, const struct image *image);
void survey_close(struct survey *survey);

/* The index of the part that holds the address, or NO_PART. */
uint32_t survey_part_at(const struct survey *survey, uint64_t address);

static inline const struct part *survey_next_part(const struct survey *survey,
                                                  const struct part *part)
{
    return part->next == NO_PART ? NULL : &survey->parts[part->next];
}

/* The label whose address the data holds there, or 0. */
uint64_t survey_label_in(const struct survey *survey, uint64_t address);

/* STEP_UNKNOWN outside the code. */
struct instruction survey_decode(const struct survey *survey, uint64_t address);

/* NULL outside the code. */
static inline uint8_t *survey_mark(const struct survey *survey, uint64_t address)
{
    const struct image *image = survey->image;
    return address - image->code_start <= image->code_end - image->code_start
               ? &survey->marks[address - image->code_start]
               : NULL;
}

static inline bool survey_has(const struct survey *survey, uint64_t address, uint8_t marks)
{
    const uint8_t *mark = survey_mark(survey, address);
    return mark && *mark & marks;
}

static inline void survey_add(struct survey *survey, uint64_t address, uint8_t marks)
{
    uint8_t *mark = survey_mark(survey, address);
    if (mark)
        *mark |= marks;
}

/* Marks a range as fixed, and as no longer free. */
void survey_fix(struct survey *survey, uint64_t start, uint64_t end);

#endif
