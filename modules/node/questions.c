#include "node/questions.h"

const struct question_kind *const all_questions[] = {
    &status_question,
    NULL,
};
