from filmroom.web.forms import Form, Text


class JoinForm(Form):
    username = Text()
    password = Text()
