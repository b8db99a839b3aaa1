from django.urls import path

from filmroom.web.experiments import playground, results, setup, task_sets
from filmroom.web.inbox import trials

urlpatterns = [
    path("experiments/", setup.experiment_list, name="experiments"),
    path("experiments/new/", setup.new, name="experiment_new"),
    path("experiments/estimate/", setup.estimate, name="experiment_estimate"),
    path("experiments/start/", setup.start, name="experiment_start"),
    path("experiments/endpoint/", setup.save_endpoint, name="experiment_endpoint"),
    path("experiments/<int:pk>/", results.detail, name="experiment"),
    path("experiments/<int:pk>/act/", results.act, name="experiment_act"),
    path("experiments/<int:pk>/results.csv", results.download, name="experiment_csv"),
    path("experiments/<int:pk>/tasks/<int:task>/", results.answers, name="experiment_task"),
    path("task-sets/", task_sets.task_set_list, name="task_sets"),
    path("task-sets/upload/", task_sets.upload, name="task_set_upload"),
    path("task-sets/from-runs/", task_sets.from_runs, name="task_set_from_runs"),
    path("task-sets/<int:pk>/", task_sets.detail, name="task_set"),
    path("task-sets/<int:pk>/delete/", task_sets.delete, name="task_set_delete"),
    path("task-sets/<int:pk>/tasks/<int:task>/", task_sets.task_form, name="task_form"),
    path("task-sets/<int:pk>/tasks/<int:task>/save/", task_sets.save_task, name="task_save"),
    path("task-sets/<int:pk>/tasks/<int:task>/remove/", task_sets.remove_task, name="task_remove"),
    path("trials/start/", trials.start, name="trial_start"),
    path("trials/<int:pk>/", trials.refresh, name="trial_panel"),
    path("playground/", playground.page, name="playground"),
    path("playground/ask/", playground.ask, name="playground_ask"),
    path("playground/<int:pk>/", playground.page, name="playground_try"),
    path("playground/<int:pk>/mark/", playground.mark, name="playground_mark"),
]
