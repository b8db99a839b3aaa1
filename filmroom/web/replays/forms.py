from filmroom.web.forms import Flag, Form, Id, Ids


class EstimateForm(Form):
    deltas = Ids()
    release = Id(required=False)


class CheckForm(Form):
    release = Id()


class SaveForm(Form):
    moments = Ids()
    remove = Flag()
    replay = Id(required=False)  # The page to go back to.
