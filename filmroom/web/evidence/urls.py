from django.urls import path

from filmroom.web.evidence import effects, entry, heat, overview, rankings, upkeep

urlpatterns = [
    path("evidence/", overview.page, name="evidence"),
    path("evidence/map/", heat.page, name="evidence-map"),
    path("evidence/effects/", effects.page, name="evidence-effects"),
    path("evidence/lists/<name>/", rankings.page, name="evidence-list"),
    path("evidence/entries/<key>/", entry.page, name="entry-evidence"),
    path("evidence/entries/<key>/overrule/", entry.overrule, name="entry-overrule"),
    path("upkeep/", upkeep.start, name="upkeep"),
    path("upkeep/<int:job_id>/", upkeep.progress, name="upkeep-progress"),
]
