from filmroom.web.forms import Choice, Flag, Form, Text
from filmroom.web.runs.forms import VerdictForm

HEADINGS = {"harmful": "Hurt", "helpful": "Helped", "neutral": "Made no difference", "": "Not judged"}
EFFECT_TONES = {"hurts": "bad", "helps": "good", "unclear": "muted"}
ORDERS = {
    "judged": "Most judged",
    "harmful": "Most harmful",
    "helpful": "Most helpful",
    "used": "Most served",
}
MEASURES = {"verdicts": "Verdicts, judged by a model", "success": "Success rate, counted"}


class EffectsForm(Form):
    verdict = Choice(EFFECT_TONES)


class EntryRunsForm(Form):
    verdict = Choice(HEADINGS)


class HeatMapForm(Form):
    q = Text(strip=True)
    order = Choice(ORDERS, default="judged")
    measure = Choice(MEASURES)


class OverruleForm(VerdictForm):
    run = Text()


class ProgressForm(Form):
    asked = Flag()  # The reader pressed the button that started this upkeep.
