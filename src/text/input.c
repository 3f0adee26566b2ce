#include "text/input.h"

#include <stdlib.h>
#include <unistd.h>

#include "text/input_file.h"
#include "text/stream.h"

int lp_input_read(const char *path, size_t limit_bytes, struct lp_input *out, struct lp_error *err)
{
    LP_AUTO(lp_stream_closep) struct lp_stream *stream = NULL;
    int rc = lp_stream_open(path, &stream, err);
    return rc < 0 ? rc : lp_stream_read_rest(stream, limit_bytes, out, err);
}

int lp_input_read_bytes(const char *path, size_t limit_bytes, struct lp_input *out,
                        struct lp_error *err)
{
    const char *name = lp_input_file_name(path);
    LP_AUTO(lp_closep) int fd = lp_input_file_open(path, err);
    if (fd < 0)
        return fd;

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
            return lp_input_file_too_large(name, limit_bytes, err);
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
