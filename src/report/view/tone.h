/* How a finding, a table row or a point should strike the reader. */
#pragma once

enum lp_tone {
    LP_TONE_PLAIN,
    LP_TONE_GOOD,
    LP_TONE_DOUBT,
    LP_TONE_BAD,
};
