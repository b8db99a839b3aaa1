from django.urls import path

from filmroom.web.inbox import actions, merges, preview, screen, trials

urlpatterns = [
    path("", screen.inbox, name="inbox"),
    path("card/", screen.turn_to, name="inbox_card"),
    path("refresh/", screen.refresh, name="inbox_refresh"),
    path("decide/", actions.decide, name="inbox_decide"),
    path("preview/", preview.preview, name="inbox_preview"),
    path("replay/", trials.replay, name="replay_start"),
    path("undo/", actions.undo_decision, name="inbox_undo"),
    path("merge/", merges.merge, name="inbox_merge"),
    path("merge/editor/", merges.editor, name="inbox_merge_editor"),
    path("merge/draft/", merges.draft, name="inbox_merge_draft"),
    path("merge/losses/", merges.losses, name="inbox_merge_losses"),
    path("<int:delta_id>/similar/", screen.similar, name="inbox_similar"),
    path("<int:delta_id>/comment/", actions.comment, name="inbox_comment"),
    path("<int:delta_id>/apart/", actions.set_apart, name="inbox_apart"),
]
