#include "command/file_kind.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/atomic_file.h"
#include "result/result_json.h"

#define HEAD_BYTES 4096
#define COLUMNS_COMPARED 6
#define PLAIN_TEXT "plain text"

static bool begins(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

char *lp_file_kind_of_result(const char *kind, const char *command)
{
    if (command && begins(command, "longpole merge "))
        kind = "merge";
    if (command && begins(command, "longpole grow "))
        kind = "grow";
    return lp_format(LP_FILE_RESULT_OF("%.40s"), kind);
}

/* A new string, the first text that has this key, up to any escape; NULL if there is none. */
static char *find_member(const char *head, const char *quoted_key)
{
    const char *value = strstr(head, quoted_key);
    if (!value)
        return NULL;
    value += strlen(quoted_key);
    value += strspn(value, ": \t\r\n");
    return *value == '"' ? lp_strndup(value + 1, strcspn(value + 1, "\"\\")) : NULL;
}

static char *kind_of_result(const char *head)
{
    LP_AUTO(lp_freep) char *kind = find_member(head, "\"kind\"");
    LP_AUTO(lp_freep) char *command = find_member(head, "\"command\"");
    /* A run's checkpoint begins with its steps. */
    return lp_file_kind_of_result(kind ? kind : "load", command);
}

/* In any of its formats, since one replaces another from run to run. */
static bool is_fio_output(const char *head)
{
    return begins(head, "fio-") || begins(head + strspn(head, "2345"), ";fio-") ||
           strstr(head, "\"fio version\"") || strstr(head, ": (g=0): rw=");
}

static char *kind_of_json(const char *head)
{
    if (strstr(head, "\"version\"") && strstr(head, "\"reason\""))
        return lp_strdup("a baseline");
    const char *key = head + strcspn(head, "\"");
    key += *key != '\0';
    return lp_format(LP_FILE_JSON " that begins with \"%.*s\"", (int)LP_MIN(strcspn(key, "\""), 40),
                     key);
}

static char *kind_of_markup(const char *head)
{
    if (begins(head, "<!DOCTYPE html>") && strstr(head, "longpole"))
        return lp_strdup(LP_FILE_HTML);
    return lp_strdup(strstr(head, "<testsuite") ? LP_FILE_JUNIT : "another program's HTML or XML");
}

static char *kind_of_table(const char *head)
{
    size_t size = strcspn(head, ",\r\n");
    for (int columns = 1; columns < COLUMNS_COMPARED && head[size] == ','; columns++)
        size += 1 + strcspn(head + size + 1, ",\r\n");
    return lp_format("a table with the columns %.*s", (int)LP_MIN(size, 200), head);
}

char *lp_file_kind_of(const char *text, size_t size)
{
    size = LP_MIN(size, HEAD_BYTES);
    if (memchr(text, '\0', size))
        return lp_strdup("binary data");
    LP_AUTO(lp_freep) char *copy = lp_strndup(text, size);
    const char *head = copy + (begins(copy, "\xef\xbb\xbf") ? 3 : 0);
    head += strspn(head, " \t\r\n");
    if (*head == '{' && strstr(head, "\"" LP_RESULT_FORMAT "\""))
        return kind_of_result(head);
    if (*head != '<' && is_fio_output(head))
        return lp_strdup(LP_FILE_FIO);
    if (*head == '{' || *head == '[')
        return kind_of_json(head);
    if (*head == '<')
        return kind_of_markup(head);
    if (begins(head, "#[Histogram log"))
        return lp_strdup(strstr(head, "\n#[Values are nanoseconds]")
                             ? "a histogram log"
                             : "another program's histogram log");
    if (begins(head, "# HELP longpole_"))
        return lp_strdup(LP_FILE_METRICS);
    if (begins(head, "### "))
        return lp_strdup(LP_FILE_MARKDOWN);
    if (begins(head, "#!"))
        return lp_strdup("a script");
    size_t word = strcspn(head, " ,\r\n");
    return head[word] == ',' && head[word + 1] != ' ' ? kind_of_table(head) : lp_strdup(PLAIN_TEXT);
}

/* A text report has no mark of its own, so the name must tell it from a plan, a log or notes. */
static bool is_named_as_text_report(const char *path)
{
    const char *ending = strrchr(basename(path), '.');
    return !ending || strcmp(ending, ".txt") == 0 || strcmp(ending, ".out") == 0 ||
           strcmp(ending, ".hgrm") == 0;
}

int lp_file_kind_check(const char *path, const char *kind, struct lp_error *err)
{
    if (lp_atomic_file_is_stream(path))
        return 0;
    LP_AUTO(lp_closep) int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT)
        return 0;
    char head[HEAD_BYTES];
    ssize_t size = fd < 0 ? -1 : read(fd, head, sizeof head);
    if (size < 0)
        return lp_error_errno(err, errno, "read %s, to see whether it may be replaced", path);
    LP_AUTO(lp_freep) char *found = lp_file_kind_of(head, (size_t)size);
    bool is_text = strcmp(found, PLAIN_TEXT) == 0;
    if (size == 0 || (begins(found, kind) && (!is_text || is_named_as_text_report(path))))
        return 0;
    return lp_error_invalid(
        err, "%s holds %s, and is not replaced by %s; remove it, or give another name", path, found,
        strcmp(kind, PLAIN_TEXT) == 0 ? "a text report" : kind);
}
