from django.urls import path

from filmroom.web.labels import views

urlpatterns = [
    path("label/", views.queue, name="label_queue"),
    path("label/answer/<path:run_id>/", views.answer, name="label_answer"),
    path("label/undo/", views.undo, name="label_undo"),
    path("screen/", views.screen, name="screen"),
    path("screen/earlier/", views.screen_earlier, name="screen_earlier"),
]
