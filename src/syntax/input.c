#include "syntax/input.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/units.h"

/* Inputs are read on the main thread only. */
static struct stat *files_read;
static size_t files_read_count;

static void note_file(int fd)
{
    struct stat status;
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
        *LP_APPEND(files_read, files_read_count) = status;
}

bool lp_input_was_read(const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return false;
    for (size_t i = 0; i < files_read_count; i++)
        if (files_read[i].st_dev == status.st_dev && files_read[i].st_ino == status.st_ino)
            return true;
    return false;
}

int lp_input_read(const char *path, size_t limit_bytes, struct lp_input *out, struct lp_error *err)
{
    const char *name = strcmp(path, "-") == 0 ? "standard input" : path;
    LP_AUTO(lp_closep) int fd = name == path ? open(path, O_RDONLY | O_CLOEXEC) : dup(STDIN_FILENO);
    if (fd < 0)
        return lp_error_errno(err, errno, "open %s", name);

    note_file(fd);
    size_t capacity = 65536;
    size_t size = 0;
    LP_AUTO(lp_freep) char *data = lp_resize(NULL, capacity, 1);
    for (;;) {
        ssize_t got = read(fd, data + size, capacity - size - 1);
        if (got < 0)
            return lp_error_errno(err, errno, "read %s", name);
        if (got == 0)
            break;
        size += (size_t)got;
        if (size > limit_bytes)
            return lp_error_invalid(err, "%s: larger than the limit for such a file, %s", name,
                                    lp_units_round((double)limit_bytes, LP_UNIT_BYTES).text);
        if (size + 1 == capacity) {
            capacity *= 2;
            data = lp_resize(data, capacity, 1);
        }
    }
    data[size] = '\0';
    *out = (struct lp_input){.name = name, .data = LP_TAKE(data), .size = size};
    return 0;
}

void lp_input_done(struct lp_input *input)
{
    free(input->data);
    *input = (struct lp_input){0};
}
