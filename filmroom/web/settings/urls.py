from django.urls import path

from filmroom.web.settings import properties, views, webhook

urlpatterns = [
    path("settings/", views.general, name="settings"),
    path("settings/save/", views.save, name="settings_save"),
    path("settings/price/", views.save_price, name="save_price"),
    path("settings/test/<role>/", views.test_model, name="test_model"),
    path("settings/models/", properties.page, name="model_properties"),
    path("settings/models/save/", properties.save, name="model_properties_save"),
    path("settings/delete/", views.delete, name="delete_playbook"),
    path("settings/tokens/", views.token_list, name="tokens"),
    path("settings/tokens/new/", views.create_token, name="create_token"),
    path("settings/tokens/<int:token_id>/revoke/", views.revoke_token, name="revoke_token"),
    path("settings/webhook/", webhook.page, name="webhook"),
    path("settings/webhook/save/", webhook.save, name="webhook_save"),
    path("settings/webhook/test/", webhook.send_test, name="webhook_test"),
    path("settings/webhook/secret/", webhook.renew, name="webhook_secret"),
    path("settings/webhook/remove/", webhook.remove, name="webhook_remove"),
]
