/* What kind of file a text is, so that an output replaces only an earlier output like itself. */
#pragma once

#include "base/error.h"

/* A kind is named in words, and covers every kind whose name begins so. */
#define LP_FILE_RESULT "a longpole result"
#define LP_FILE_RESULT_OF(kind) LP_FILE_RESULT " (" kind ")"
#define LP_FILE_FIO "fio's output"
#define LP_FILE_HTML "an HTML report"
#define LP_FILE_JUNIT "a JUnit report"
#define LP_FILE_MARKDOWN "a Markdown report"
#define LP_FILE_METRICS "longpole's metrics"
#define LP_FILE_JSON "JSON"
#define LP_FILE_TASK_TABLE "a table with the columns id,name,version,pool,attempt,scheduled_s"

/* A new string, judged by how the text begins. */
char *lp_file_kind_of(const char *text, size_t size);
/* The same for a result of that kind, made by that command line. What merge and grow write is set
 * apart from the rest of its kind, since a measurement cannot be worked out again. */
char *lp_file_kind_of_result(const char *kind, const char *command);
/* -EINVAL if `path` is a regular file that holds something, and is not of that kind. */
int lp_file_kind_check(const char *path, const char *kind, struct lp_error *err);
