/* Asks the recorder about a loaded file. Context: the control lock. */
#ifndef RUNTIME_SITES_DETOURS_FILE_QUESTION_H
#define RUNTIME_SITES_DETOURS_FILE_QUESTION_H

#include "fdr/protocol/questions.h"
#include "runtime/sites/module.h"

#include <sys/uio.h>

/* The path that it was loaded by, and the one without symbolic links. */
const char *file_loaded_path(const struct module *file);
const char *file_real_path(struct module *file);

/* The question is the head, if any, and a struct plan_question. The reply is on the board, until
 * board_shrink(). Returns NULL, or why there is none. */
const char *file_question_ask(struct module *file, enum question_kind kind, struct iovec head,
                              struct iovec *reply);

#endif
