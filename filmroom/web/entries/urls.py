from django.urls import path

from filmroom.web.entries import copies, editor, views

urlpatterns = [
    path("entries/", views.entries, name="entries"),
    path("entries/<key>/", views.entry, name="entry"),
    path("edit/", editor.dialog, name="entry_form"),
    path("edit/save/", editor.save, name="entry_save"),
    path("edit/change/", editor.change, name="entry_change"),
    path("edit/copy/", copies.dialog, name="entry_copy"),
    path("edit/copy/send/", copies.send, name="entry_copy_send"),
    path("try/", views.try_task, name="try"),
    path("try/result/", views.try_result, name="try_result"),
]
