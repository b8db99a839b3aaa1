from django.urls import path

from filmroom.web.problems import actions, views

urlpatterns = [
    path("problems/", views.problem_list, name="problems"),
    path("problems/merge/choose/", views.merge_dialog, name="problem_merge_dialog"),
    path("problems/merge/", actions.merge, name="problem_merge"),
    path("problems/<int:problem_id>/", views.problem_page, name="problem"),
    path("problems/<int:problem_id>/save/", actions.save, name="problem_save"),
    path("problems/<int:problem_id>/split/", actions.split, name="problem_split"),
    path("problems/<int:problem_id>/take-out/", actions.take_out, name="problem_take_out"),
    path("problems/<int:problem_id>/comment/", actions.comment, name="problem_comment"),
]
