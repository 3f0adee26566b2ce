#include "run/checkpoint.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/atomic_file.h"
#include "base/clock.h"
#include "base/interrupt.h"
#include "load/load_json.h"
#include "result/result_json.h"
#include "text/json/json.h"

/* With intervals of at most 3 s, and a second for an agent to send one, this keeps the saved result
 * within 10 s of the run. */
#define SAVE_GAP_NS (3 * LP_S)
/* A page is drawn whole, so beyond this many steps it is drawn only when their number doubles. */
#define PAGE_STEPS 16

struct lp_checkpoint {
    const struct lp_result *result;
    struct lp_report_options report;
    const char *html_path; /* NULL, as is the file's path, for none and for a pipe. */
    const char *made[2];   /* Those of the two that did not exist before. */
    size_t steps_encoded, steps_drawn;
    uint64_t due_ns;
    pthread_t thread;
    bool is_writing;

    /* The writing thread's, while there is one. */
    struct lp_growing_file file;
    struct lp_older_outputs older;
    FILE *start_stream; /* The result's text up to the end of its last finished step. */
    char *start, *end, *page;
    size_t start_size;
    bool has_figures;
    int rc;
    struct lp_error error;
};

/* On one line, since the text stays in memory until the run ends. */
static void put_step(FILE *out, const struct lp_load *load, const struct lp_step *step,
                     bool is_first)
{
    LP_AUTO(lp_freep) char *text = NULL;
    size_t size = 0;
    FILE *indented = lp_memory_stream(&text, &size);
    lp_load_json_print_step(indented, load, step);
    fclose(indented);
    fputs(is_first ? "\n" : ",\n", out);
    for (const char *line = text, *end; (end = strchr(line, '\n'));
         line = end + 1 + strspn(end + 1, " "))
        fwrite(line, 1, (size_t)(end - line), out);
}

/* A shallow copy of the result, with this body. */
static struct lp_result unfinished(const struct lp_result *result, struct lp_load *load)
{
    static char error[] = "the run had not ended when this was saved";
    struct lp_result copy = *result;
    copy.body = load;
    copy.status = LP_STATUS_INCOMPLETE;
    copy.error = error;
    return copy;
}

/* All the members that the start of the text lacks. */
static void put_rest(FILE *out, const struct lp_result *result)
{
    struct lp_load load = *lp_load_of(result);
    load.step_count = 0;
    const struct lp_result bare = unfinished(result, &load);
    LP_AUTO(lp_freep) char *text = NULL;
    size_t size = 0;
    FILE *whole = lp_memory_stream(&text, &size);
    lp_result_json_write(whole, &bare);
    fclose(whole);
    json_auto_t *root = json_loadb(text, size, JSON_ALLOW_NUL, NULL);
    json_object_del(root, "format");
    json_object_del(root, "status");
    json_object_del(root, "steps");
    fputs("\n],\n", out);
    if (json_dumpf(root, out, JSON_COMPACT | JSON_EMBED) < 0)
        lp_out_of_memory();
    fputs("}\n", out);
}

static void encode(struct lp_checkpoint *checkpoint, const struct lp_step *running)
{
    const struct lp_load *load = lp_load_of(checkpoint->result);
    if (!checkpoint->start_stream) {
        checkpoint->start_stream = lp_memory_stream(&checkpoint->start, &checkpoint->start_size);
        fputs("{\"format\": \"" LP_RESULT_FORMAT "\", \"status\": \"incomplete\", \"steps\": [",
              checkpoint->start_stream);
    }
    for (size_t *done = &checkpoint->steps_encoded; *done < load->step_count; ++*done)
        put_step(checkpoint->start_stream, load, &load->steps[*done], *done == 0);
    fflush(checkpoint->start_stream);
    size_t size = 0;
    FILE *out = lp_memory_stream(&checkpoint->end, &size);
    if (running)
        put_step(out, load, running, load->step_count == 0);
    put_rest(out, checkpoint->result);
    fclose(out);
}

static void draw(struct lp_checkpoint *checkpoint, const struct lp_step *running)
{
    struct lp_load load = *lp_load_of(checkpoint->result);
    if (load.step_count > PAGE_STEPS && load.step_count < 2 * checkpoint->steps_drawn)
        return;
    checkpoint->steps_drawn = load.step_count;
    LP_AUTO(lp_freep) struct lp_step *steps = lp_alloc_array(load.step_count + 1, sizeof *steps);
    for (size_t i = 0; i < load.step_count; i++)
        steps[i] = load.steps[i];
    if (running)
        steps[load.step_count++] = *running;
    load.steps = steps;
    const struct lp_result result = unfinished(checkpoint->result, &load);
    size_t size = 0;
    FILE *out = lp_memory_stream(&checkpoint->page, &size);
    lp_report_write(out, lp_renderer_find("html"), &result, 1, &checkpoint->report);
    fclose(out);
}

static void prepare(struct lp_checkpoint *checkpoint, const struct lp_step *running)
{
    if (checkpoint->file.path)
        encode(checkpoint, running);
    if (checkpoint->html_path)
        draw(checkpoint, running);
    checkpoint->has_figures = running || lp_load_of(checkpoint->result)->step_count > 0;
    checkpoint->due_ns = checkpoint->has_figures ? lp_now_ns() + SAVE_GAP_NS : 0;
}

static void *write_files(void *argument)
{
    struct lp_checkpoint *checkpoint = argument;
    LP_AUTO(lp_freep) char *end = LP_TAKE(checkpoint->end);
    LP_AUTO(lp_freep) char *page = LP_TAKE(checkpoint->page);
    int rc = end ? lp_growing_file_write(&checkpoint->file, checkpoint->start,
                                         checkpoint->start_size, end, &checkpoint->error)
                 : 0;
    if (rc == 0 && page)
        rc = lp_atomic_file_write(checkpoint->html_path, page, strlen(page), &checkpoint->error);
    if (rc == 0 && checkpoint->has_figures)
        lp_older_outputs_remove(&checkpoint->older);
    checkpoint->rc = rc;
    return NULL;
}

static void await_writing(struct lp_checkpoint *checkpoint)
{
    if (checkpoint->is_writing)
        pthread_join(checkpoint->thread, NULL);
    checkpoint->is_writing = false;
}

int lp_checkpoint_save(struct lp_checkpoint *checkpoint, struct lp_error *err)
{
    await_writing(checkpoint);
    prepare(checkpoint, NULL);
    write_files(checkpoint);
    if (checkpoint->rc < 0)
        *err = checkpoint->error;
    return checkpoint->rc;
}

bool lp_checkpoint_is_due(struct lp_checkpoint *checkpoint)
{
    if (checkpoint->is_writing && pthread_tryjoin_np(checkpoint->thread, NULL) == 0)
        checkpoint->is_writing = false;
    return (checkpoint->file.path || checkpoint->html_path) && !checkpoint->is_writing &&
           lp_now_ns() >= checkpoint->due_ns;
}

void lp_checkpoint_save_running(struct lp_checkpoint *checkpoint, const struct lp_step *step)
{
    prepare(checkpoint, step);
    checkpoint->is_writing =
        lp_interrupt_start_thread(&checkpoint->thread, "checkpoint", write_files, checkpoint) == 0;
    if (!checkpoint->is_writing)
        write_files(checkpoint);
}

void lp_checkpoint_forget_steps(struct lp_checkpoint *checkpoint)
{
    await_writing(checkpoint);
    if (checkpoint->start_stream)
        fclose(LP_TAKE(checkpoint->start_stream));
    free(LP_TAKE(checkpoint->start));
    checkpoint->steps_encoded = checkpoint->steps_drawn = 0;
    if (checkpoint->file.path)
        lp_growing_file_reset(&checkpoint->file);
}

struct lp_older_outputs lp_checkpoint_close(struct lp_checkpoint *checkpoint, bool undoes)
{
    lp_checkpoint_forget_steps(checkpoint);
    for (size_t i = 0; undoes && !checkpoint->has_figures && i < LP_COUNT(checkpoint->made); i++)
        if (checkpoint->made[i])
            unlink(checkpoint->made[i]);
    if (undoes)
        lp_older_outputs_restore(&checkpoint->older);
    const struct lp_older_outputs older = checkpoint->older;
    free(checkpoint);
    return older;
}

/* A pipe gets only the final result. */
static const char *unless_stream(const char *path)
{
    return path && !lp_atomic_file_is_stream(path) ? path : NULL;
}

int lp_checkpoint_open(const struct lp_outputs *outputs, const struct lp_result *result,
                       struct lp_checkpoint **out, struct lp_error *err)
{
    struct lp_checkpoint *checkpoint = lp_alloc(sizeof *checkpoint);
    *checkpoint = (struct lp_checkpoint){
        .result = result,
        .report = outputs->report,
        .html_path = unless_stream(outputs->html_path),
        .file = {.path = unless_stream(outputs->result_path)},
    };
    const char *const paths[] = {checkpoint->file.path, checkpoint->html_path};
    for (size_t i = 0; i < LP_COUNT(paths); i++)
        checkpoint->made[i] = paths[i] && access(paths[i], F_OK) < 0 ? paths[i] : NULL;
    checkpoint->older = lp_outputs_set_aside(outputs);
    int rc = lp_checkpoint_save(checkpoint, err);
    if (rc == 0) {
        *out = checkpoint;
        return 0;
    }
    LP_AUTO(lp_older_outputs_done)
    struct lp_older_outputs older = lp_checkpoint_close(checkpoint, true);
    return rc;
}
