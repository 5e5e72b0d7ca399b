/* Decodes machine code for either CPU, with capstone. One thread at a time. */
#ifndef TOOLS_CODE_DECODER_H
#define TOOLS_CODE_DECODER_H

#include "tools/base/text.h"
#include "tools/code/instruction.h"

struct decoder;

/* For EM_X86_64 or EM_AARCH64. */
struct decoder *decoder_new(uint16_t machine);
void decoder_free(struct decoder *decoder);

/* Capstone's, which decides what can be decoded. */
unsigned decoder_version(void);

/* The instruction at the start of `code`, which is not empty. What is no instruction gives
 * STEP_UNKNOWN, and the size to skip. */
void decoder_read(struct decoder *decoder, struct bytes code, uint64_t address,
                  struct instruction *instruction);

/* Not for a call. Slower, as capstone is asked each time. */
enum use decoder_use(struct decoder *decoder, struct bytes code, struct result_register wanted);

/* Appends the instruction's text and returns its size, or 0 if there is none. */
size_t decoder_print(struct decoder *decoder, struct bytes code, uint64_t address,
                     struct text *out);

#endif
