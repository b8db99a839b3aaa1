from django.urls import path

from filmroom.web.inbox import decisions, merges, screen

urlpatterns = [
    path("", screen.inbox, name="inbox"),
    path("card/", screen.turn_to, name="inbox_card"),
    path("refresh/", screen.refresh, name="inbox_refresh"),
    path("decide/", decisions.decide, name="inbox_decide"),
    path("preview/", decisions.preview, name="inbox_preview"),
    path("undo/", decisions.undo, name="inbox_undo"),
    path("merge/", merges.merge, name="inbox_merge"),
    path("merge/editor/", merges.editor, name="inbox_merge_editor"),
    path("merge/draft/", merges.draft, name="inbox_merge_draft"),
    path("<int:delta_id>/similar/", screen.similar, name="inbox_similar"),
    path("<int:delta_id>/comment/", decisions.comment, name="inbox_comment"),
    path("<int:delta_id>/apart/", decisions.set_apart, name="inbox_apart"),
]
