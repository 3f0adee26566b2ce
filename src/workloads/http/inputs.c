#include "workloads/http/inputs.h"

#include "base/atomic_file.h"
#include "text/input.h"

#define FILE_BYTES_MAX ((size_t)1 << 30)

void lp_http_inputs_done(struct lp_http_inputs *inputs)
{
    for (size_t i = 0; i < inputs->file_count; i++) {
        free(inputs->files[i].path);
        free(inputs->files[i].data);
    }
    for (size_t i = 0; i < inputs->data_count; i++)
        lp_data_free(inputs->data[i]);
    free(inputs->files);
    free(inputs->data);
}

static bool is_agent(const struct lp_http_inputs *inputs)
{
    return inputs->permissions->restrictions != NULL;
}

static bool find_file(const struct lp_http_inputs *inputs, const char *path, struct lp_slice *out)
{
    const struct lp_attachment *files = inputs->files;
    size_t count = inputs->file_count;
    if (is_agent(inputs)) {
        files = inputs->permissions->restrictions->files;
        count = inputs->permissions->restrictions->file_count;
    }
    for (size_t i = 0; i < count; i++) {
        if (strcmp(files[i].path, path) == 0) {
            *out = (struct lp_slice){files[i].data, files[i].size};
            return true;
        }
    }
    return false;
}

/* Takes ownership of the data. */
/* NOLINTNEXTLINE(readability-non-const-parameter): it takes ownership of `data`. */
static struct lp_slice keep(struct lp_http_inputs *inputs, const char *path, char *data,
                            size_t size)
{
    *LP_APPEND(inputs->files, inputs->file_count) =
        (struct lp_attachment){.path = lp_strdup(path), .data = data, .size = size};
    return (struct lp_slice){data, size};
}

int lp_http_input(struct lp_http_inputs *inputs, const char *path, struct lp_slice *out,
                  struct lp_error *err)
{
    if (find_file(inputs, path, out))
        return 0;
    if (is_agent(inputs))
        return lp_error_invalid(
            err, "%s did not come with the plan, and an agent reads no file of its own", path);
    struct lp_input input = {0};
    if (lp_input_read_bytes(path, FILE_BYTES_MAX, &input, err) < 0)
        return -EINVAL;
    *out = keep(inputs, path, input.data, input.size);
    return 0;
}

int lp_http_inputs_env(struct lp_http_inputs *inputs, const char *name, struct lp_slice *out,
                       struct lp_error *err)
{
    LP_AUTO(lp_freep) char *path = lp_format("env:%s", name);
    if (find_file(inputs, path, out))
        return 0;
    if (is_agent(inputs))
        return lp_error_invalid(
            err, "the environment variable %s is not set where the run was started", name);
    const char *value = getenv(name);
    if (!value)
        return lp_error_invalid(err, "the environment variable %s is not set", name);
    *out = keep(inputs, path, lp_strdup(value), strlen(value));
    return 0;
}

static int read_data(struct lp_http_inputs *inputs, struct lp_data *data, const char *column,
                     struct lp_error *err)
{
    if (!is_agent(inputs))
        return lp_data_read(data, NULL, column, err);
    struct lp_slice text;
    int rc = lp_http_input(inputs, data->file, &text, err);
    return rc < 0 ? rc : lp_data_read(data, &text, column, err);
}

int lp_http_inputs_data(struct lp_http_inputs *inputs, const struct lp_node *entry,
                        const char *column, uint64_t seed, struct lp_data **out,
                        struct lp_error *err)
{
    struct lp_data_keys keys;
    int rc = lp_data_keys_read(entry, &keys, err);
    if (rc < 0)
        return rc;
    for (size_t i = 0; i < inputs->data_count; i++) {
        *out = inputs->data[i];
        if (strcmp((*out)->name, entry->key) == 0 && strcmp((*out)->file, keys.file) == 0 &&
            (*out)->order == keys.order)
            return 0;
    }
    const struct lp_agent_place place =
        (keys.order == LP_DATA_UNIQUE ? lp_http_inputs_share : lp_http_inputs_agent)(inputs);
    struct lp_data *data =
        lp_data_new(entry->key, &keys, place, lp_random_derive(seed, inputs->data_count));
    if (read_data(inputs, data, column, err) < 0) {
        lp_data_free(data);
        return -EINVAL;
    }
    *out = *LP_APPEND(inputs->data, inputs->data_count) = data;
    return 0;
}

bool lp_http_inputs_read(const struct lp_http_inputs *inputs, const char *path)
{
    bool reads = false;
    for (size_t i = 0; i < inputs->file_count; i++)
        reads |= lp_atomic_file_same(inputs->files[i].path, path);
    for (size_t i = 0; i < inputs->data_count; i++)
        reads |= lp_atomic_file_same(inputs->data[i]->file, path);
    return reads;
}
