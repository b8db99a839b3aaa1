from django.contrib.auth.views import LogoutView
from django.urls import path

from filmroom.web.accounts import views

urlpatterns = [
    path("login/", views.Login.as_view(), name="login"),
    path("password/", views.ChangePassword.as_view(), name="password"),
    path("join/<secret>/", views.join, name="join"),
    path("logout/", LogoutView.as_view(next_page="login"), name="logout"),
]
