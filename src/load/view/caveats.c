#include "load/view/caveats.h"

#include <inttypes.h>
#include <string.h>

static size_t broken_repeats(const struct lp_summary_setting *setting)
{
    size_t count = 0;
    for (size_t i = 0; i < setting->step_count; i++)
        count += !setting->steps[i].partial && setting->steps[i].broken_count > 0;
    return count;
}

static void say_disputed(FILE *out, const struct lp_summary_setting *setting)
{
    fprintf(out, "%s%s: one broke in %zu of %zu", *setting->label ? " at " : "", setting->label,
            broken_repeats(setting), setting->whole_count);
    const char *joint = " (";
    for (size_t i = 0; i < setting->step_count; i++) {
        const struct lp_step *step = &setting->steps[i];
        if (!step->partial && step->broken_count > 0) {
            fprintf(out, "%srepeat %" PRIu32 ", %s", joint, step->repeat, step->broken_limits[0]);
            joint = "; ";
        }
    }
    fputc(')', out);
}

static void add_disputed_limits(struct lp_view *view, const struct lp_summary *summary)
{
    LP_AUTO(lp_phrase_done) struct lp_phrase phrase = {0};
    FILE *out = lp_phrase_open(&phrase);
    size_t disputed = 0;
    for (size_t i = 0; i < summary->setting_count; i++) {
        const struct lp_summary_setting *setting = &summary->settings[i];
        size_t broken = broken_repeats(setting);
        if (broken > 0 && broken < setting->whole_count && disputed++ == 0)
            say_disputed(out, setting);
    }
    if (disputed > 1)
        fprintf(out, ", and at %zu more setting%s", disputed - 1, lp_words_plural(disputed - 1));
    if (disputed > 0)
        lp_view_add_finding(view, LP_TONE_DOUBT,
                            "The repeats disagree about a limit%s. More repeats or longer steps "
                            "would settle it.",
                            lp_phrase_text(&phrase));
}

static void add_cut_short(struct lp_view *view, const struct lp_summary_setting *setting)
{
    size_t cut = setting->step_count - setting->whole_count;
    const char *at = *setting->label ? " at " : "";
    if (setting->whole_count == 0)
        lp_view_add_finding(view, LP_TONE_DOUBT,
                            "The step%s%s was cut short, and is shown but not judged.", at,
                            setting->label);
    else if (cut > 0)
        lp_view_add_finding(view, LP_TONE_PLAIN, "Left out%s%s: %zu repeat%s cut short.", at,
                            setting->label, cut, lp_words_plural(cut));
}

static void add_reach(struct lp_view *view, const struct lp_summary *summary)
{
    if (summary->setting_count == 0)
        lp_view_add_finding(view, LP_TONE_BAD, "No step was measured.");
    if (summary->setting_count + summary->load->skipped > 1 && !lp_load_any_held(summary->load))
        lp_view_add_finding(view, LP_TONE_BAD, "No setting held its limits.");
    size_t skipped = summary->load->skipped;
    if (skipped > 0)
        lp_view_add_finding(view, LP_TONE_PLAIN, "%zu setting%s beyond a broken limit %s skipped.",
                            skipped, lp_words_plural(skipped), skipped == 1 ? "was" : "were");
    for (size_t i = 0; i < summary->setting_count; i++)
        if (summary->setting_count > 1 || summary->settings[i].whole_count > 0)
            add_cut_short(view, &summary->settings[i]);
}

static bool ran_earlier(const struct lp_load *load, size_t step)
{
    for (size_t i = 0; i < step; i++)
        if (load->steps[i].backend &&
            strcmp(load->steps[i].backend, load->steps[step].backend) == 0)
            return true;
    return false;
}

static void say_backends(FILE *out, const struct lp_load *load)
{
    const char *joint = " on ";
    for (size_t i = 0; i < load->step_count; i++) {
        if (load->steps[i].backend && !ran_earlier(load, i)) {
            fprintf(out, "%s%s", joint, load->steps[i].backend);
            joint = " and ";
        }
    }
}

static void set_method(struct lp_view *view, const struct lp_summary *summary)
{
    size_t repeats = 0;
    for (size_t i = 0; i < summary->setting_count; i++)
        repeats = LP_MAX(repeats, summary->settings[i].whole_count);
    LP_AUTO(lp_phrase_done) struct lp_phrase backends = {0};
    say_backends(lp_phrase_open(&backends), summary->load);
    size_t inputs = summary->load->inputs.count;
    if (inputs > 0)
        view->method = lp_words("Merged from %zu input%s: percentiles are of all samples%s.",
                                inputs, lp_words_plural(inputs),
                                repeats > 1 ? ", rates are medians of the repeats" : "");
    else if (repeats > 1)
        view->method =
            lp_words("%zu repeats%s: rates are medians, percentiles are of all requests.", repeats,
                     lp_phrase_text(&backends));
    else
        view->method = lp_words("A single run%s: only repeats tell a finding from noise.",
                                lp_phrase_text(&backends));
}

void lp_load_add_caveats(struct lp_view *view, const struct lp_summary *summary)
{
    add_reach(view, summary);
    add_disputed_limits(view, summary);
    if (summary->setting_count > 0)
        set_method(view, summary);
}
