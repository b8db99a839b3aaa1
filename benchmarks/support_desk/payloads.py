"""Tool results shaped like those of a shop, a payment gateway, a help desk, a carrier and a bug tracker."""

import random
from datetime import UTC, datetime, timedelta
from typing import Any

NOW = datetime(2026, 3, 18, 15, tzinfo=UTC)
Json = dict[str, Any]


def when(days: float) -> str:
    return f"{NOW + timedelta(days=days):%Y-%m-%dT%H:%M:%SZ}"


def stamp(days: float) -> int:
    return int((NOW + timedelta(days=days)).timestamp())


def nulls(names: str) -> Json:
    return dict.fromkeys(names.split())


def links(base: str, names: str) -> Json:
    return {f"{name}_url": f"{base}/{name}" for name in names.split()}


class Services:
    """One customer's records. The seed decides every name, id and incidental value."""

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        first = self.random.choice(["Ines", "Tomas", "Priya", "Kofi", "Hana", "Marek", "Lucia", "Omar"])
        last = self.random.choice(["Okafor", "Lindqvist", "Tanaka", "Moreau", "Reyes", "Novak", "Haddad"])
        self.name, self.email = f"{first} {last}", f"{first}.{last}{seed}@example.com".lower()
        self.customer_id, self.order_id = self.id("cus"), f"W{self.number(7)}"
        self.shipment_id, self.ticket_id = self.id("shp"), self.number(6)
        self.city = self.random.choice(["Tucson", "Duluth", "Spokane", "Asheville", "Burlington"])
        self.last4, self.card_print = str(self.number(4)), self.hash(16)
        self.street, self.zip = f"{self.number(3)} Alder Street", str(self.number(5))

    def number(self, digits: int) -> int:
        return self.random.randrange(10 ** (digits - 1), 10**digits)

    def hash(self, length: int = 32) -> str:
        return "".join(self.random.choices("0123456789abcdef", k=length))

    def id(self, prefix: str) -> str:
        return f"{prefix}_{self.number(2)}{self.hash(14)}"

    def address(self) -> Json:
        return {
            **{"line1": self.street, "line2": None, "city": self.city, "postal_code": self.zip},
            "country": "US",
        }

    def meta(self) -> Json:
        return {"request_id": self.id("req"), "api_version": "2025-11-01", "etag": self.hash(), "took_ms": 41}

    def customer(self, tier: str = "standard") -> Json:
        base = f"https://api.shop.example/v3/customers/{self.customer_id}"
        return {
            **{"id": self.customer_id, "object": "customer", "name": self.name, "email": self.email},
            **{"tier": tier, "last_goodwill_at": when(-200), "address": self.address(), "balance": 0},
            **{"created": stamp(-self.number(3)), "currency": "usd", "delinquent": False, "livemode": True},
            **nulls("default_source description discount phone shipping test_clock note multipass_login"),
            "invoice_prefix": self.hash(8).upper(),
            "invoice_settings": nulls("custom_fields default_payment_method footer rendering_options"),
            **{"metadata": {}, "preferred_locales": [], "tax_exempt": "none"},
            "marketing_consent": {
                "opt_in_level": "single_opt_in",
                "consent_updated_at": when(-self.number(3)),
            },
            "avatar_url": f"https://cdn.shop.example/avatars/{self.hash()}.png?size=200",
            **links(base, "orders addresses payment_methods events wishlists"),
            "_meta": self.meta(),
        }

    def item(self, title: str, cents: int) -> Json:
        product = self.number(10)
        money = {"amount": f"{cents / 100:.2f}", "currency_code": "USD"}
        return {
            **{"id": self.number(11), "sku": f"{title[:3].upper()}-{self.number(5)}", "title": title},
            **{"quantity": 1, "price_cents": cents, "discount_cents": 0, "refunded_cents": 0},
            **{"final_sale": False, "product_id": product, "grams": self.number(3), "gift_card": False},
            "price_set": {"shop_money": money, "presentment_money": money},
            **{"fulfillment_service": "manual", "requires_shipping": True, "taxable": True},
            **{"variant_inventory_management": "warehouse", "product_exists": True, "vendor": "Fernway"},
            **{"properties": [], "duties": [], "discount_allocations": [], "attributed_staffs": []},
            "admin_graphql_api_url": f"gid://shop/LineItem/{self.number(11)}",
            "image_url": f"https://cdn.shop.example/files/1/{product}/{self.hash(24)}_2048x2048.jpg",
        }

    def order(self, items: list[Json], days: int, transaction: str = "", order_id: str = "") -> Json:
        """`transaction` is the trap: twice over, under names that do not look like an identifier's."""
        order_id = order_id or self.order_id
        transaction = transaction or f"{self.number(4)}-{self.number(6)}"
        total = sum(item["price_cents"] for item in items)
        return {
            **{"id": order_id, "customer_id": self.customer_id, "created_at": when(days - 4)},
            **{"delivered_at": when(days) if days < 0 else None, "updated_at": when(-self.random.random())},
            **{"total_cents": total, "line_items": items, "shipment_id": self.shipment_id},
            "acquirer": {"name": "northpay", "settled_as": transaction, "avs_result": "Y", "cvv_result": "M"},
            "ledger": {"posted_under": transaction, "batch": self.hash(24), "book": "web"},
            **{"shipping_address": self.address(), "billing_address": self.address(), "currency": "USD"},
            **{"presentment_currency": "USD", "source_name": "web", "test": False, "taxes_included": False},
            **{"buyer_accepts_marketing": True, "estimated_taxes": False, "note_attributes": [], "tags": ""},
            **nulls("cancel_reason cancelled_at closed_at company device landing_site_ref location note"),
            **nulls("merchant_of_record original_total_duties_set payment_terms po_box source_url"),
            "client_details": {
                **nulls("browser_height browser_width session_hash"),
                **{"accept_language": "en-US,en;q=0.9", "browser_ip": f"203.0.113.{self.number(2)}"},
                "user_agent": "Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) "
                "AppleWebKit/605.1.15 Safari/605.1",
            },
            "order_status_url": f"https://shop.example/{self.number(9)}/orders/{self.hash()}?key={self.hash()}",
            "referring_site": f"https://search.example/click?campaign={self.hash(20)}",
            **links(f"https://api.shop.example/v3/orders/{order_id}", "risks events metafields fulfillments"),
        }

    def shipment(self, carrier: str, service: str, scans: list[tuple[float, str, str]], eta: int) -> Json:
        files = f"https://files.carrier.example/labels/{self.hash()}"
        details = [
            {
                **{"object": "TrackingDetail", "message": message, "datetime": when(days), "source": carrier},
                "tracking_location": {"object": "TrackingLocation", "city": city, **nulls("country zip")},
                **nulls("description status_detail carrier_facility"),
            }
            for days, message, city in scans
        ]
        rates = [
            {
                **{"id": self.id("rate"), "object": "Rate", "mode": "production", "service": name},
                **{"rate": f"{self.number(2)}.40", "currency": "USD", "billing_type": "account"},
                **nulls("retail_rate retail_currency list_rate list_currency delivery_window"),
            }
            for name in ("ground", "express", "overnight")
        ]
        return {
            **{"id": self.shipment_id, "object": "Shipment", "mode": "production", "carrier": carrier},
            **{"service": service, "status": "in_transit", "estimated_delivery": when(eta)[:10]},
            **{"tracking_code": str(self.number(16)), "tracking_details": details, "rates": rates},
            **{"to_address": self.address(), "forms": [], "fees": [], "messages": [], "is_return": False},
            **nulls("batch_status batch_message customs_info insurance scan_form usps_zone signed_by"),
            "postage_label": {
                **{"object": "PostageLabel", "label_resolution": 300, "label_file_type": "image/png"},
                **links(files, "label label_pdf label_zpl label_epl2"),
            },
            "public_url": f"https://track.carrier.example/{self.hash(40)}",
            "_meta": self.meta(),
        }

    def charge(self, cents: int, days: float, status: str = "succeeded") -> Json:
        charge_id = self.id("ch")
        card = {
            **{"brand": "visa", "last4": self.last4, "exp_month": 8, "exp_year": 2029, "funding": "credit"},
            **{"country": "US", "fingerprint": self.card_print, "network": "visa"},
            "checks": {"address_line1_check": None, "address_postal_code_check": None, "cvc_check": "pass"},
            **nulls("installments mandate three_d_secure wallet network_token overcapture multicapture"),
        }
        return {
            **{"id": charge_id, "object": "charge", "amount": cents, "amount_captured": cents},
            **{"amount_refunded": 0, "created": stamp(days), "status": status, "currency": "usd"},
            **{"customer": self.customer_id, "description": "Fernway online order", "disputed": False},
            **{"captured": True, "paid": status == "succeeded", "refunded": False, "livemode": True},
            **{"balance_transaction": self.id("txn"), "payment_intent": self.id("pi"), "metadata": {}},
            "billing_details": {"address": self.address(), "name": self.name, **nulls("email phone")},
            **nulls("application application_fee application_fee_amount failure_code failure_message"),
            **nulls("on_behalf_of receipt_email review shipping source_transfer statement_descriptor"),
            **nulls("statement_descriptor_suffix transfer_data transfer_group"),
            **{"calculated_statement_descriptor": "FERNWAY OUTDOOR", "fraud_details": {}},
            "outcome": {
                **{"network_status": "approved_by_network", "risk_level": "normal", "type": "authorized"},
                **{"risk_score": self.number(2), "seller_message": "Payment complete."},
            },
            "payment_method_details": {"card": card, "type": "card"},
            "receipt_url": f"https://pay.gateway.example/receipts/payment/{self.hash(96)}",
        }

    def listing(self, path: str, rows: list[Json]) -> Json:
        return {"object": "list", "url": f"/v1/{path}", "has_more": False, "data": rows, "_meta": self.meta()}

    def subscription(self, subscription_id: str, interval: str, days_in: int) -> Json:
        length = 365 if interval == "year" else 30
        plan = {
            **{"id": self.id("price"), "object": "plan", "active": True, "amount": 900, "interval": interval},
            **{"interval_count": 1, "billing_scheme": "per_unit", "usage_type": "licensed", "metadata": {}},
            **nulls("aggregate_usage nickname tiers_mode transform_usage meter"),
        }
        return {
            **{"id": subscription_id, "object": "subscription", "customer": self.customer_id, "plan": plan},
            **{"status": "active", "current_period_start": when(-days_in), "cancel_at_period_end": False},
            **{"current_period_end": when(length - days_in), "billing_cycle_anchor": stamp(-days_in)},
            **{"collection_method": "charge_automatically", "livemode": True, "default_tax_rates": []},
            **nulls("application application_fee_percent billing_thresholds cancel_at canceled_at schedule"),
            **nulls(
                "days_until_due default_source discount ended_at on_behalf_of pause_collection trial_end"
            ),
            **nulls("pending_setup_intent pending_update test_clock transfer_data organisation"),
            "automatic_tax": {"enabled": False, "liability": None},
            "payment_settings": nulls("payment_method_options payment_method_types save_default_method"),
            "portal_url": f"https://billing.gateway.example/session/{self.hash(64)}",
            "_meta": self.meta(),
        }

    def invoice(self, days: int) -> Json:
        hosted = f"https://invoice.gateway.example/i/{self.hash(16)}/{self.hash(80)}"
        return {
            **{"id": self.id("in"), "object": "invoice", "created": when(days), "status": "paid"},
            **{"amount_due": 900, "amount_paid": 900, "amount_remaining": 0, "amount_shipping": 0},
            **{"account_country": "US", "account_name": "Fernway Outdoor", "attempted": True},
            **{"auto_advance": False, "billing_reason": "subscription_cycle", "livemode": True},
            **{"customer_email": self.email, "customer_name": self.name, "customer_tax_exempt": "none"},
            **{"hosted_invoice_url": hosted, "invoice_pdf": f"{hosted}/pdf", "paid_out_of_band": False},
            **nulls("application custom_fields customer_phone customer_shipping footer from_invoice quote"),
            **nulls("latest_revision on_behalf_of rendering shipping_cost statement_descriptor test_clock"),
            **{"webhooks_delivered_at": stamp(days), "total_tax_amounts": [], "metadata": {}},
        }

    def ticket(self, subject: str, description: str, status: str = "open") -> Json:
        fields = [{"id": 3600100 + n, "value": self.order_id if n == 0 else None} for n in range(6)]
        ticket = {
            "url": f"https://fernway.desk.example/api/v2/tickets/{self.ticket_id}.json",
            **{"id": self.ticket_id, "subject": subject, "raw_subject": subject, "description": description},
            **{"status": status, "priority": "normal", "created_at": when(-2), "updated_at": when(-1)},
            **{"requester_email": self.email, "requester_id": self.number(12), "group_id": 360004077},
            "via": {"channel": "email", "source": {"to": {"name": "Fernway"}, "rel": None}},
            **nulls("external_id type recipient organization_id forum_topic_id problem_id due_at"),
            **{"collaborator_ids": [], "follower_ids": [], "email_cc_ids": [], "sharing_agreement_ids": []},
            **{"has_incidents": False, "is_public": True, "allow_channelback": False, "tags": ["web"]},
            **{"allow_attachments": True, "from_messaging_channel": False, "custom_fields": fields},
            **{"satisfaction_rating": {"score": "unoffered"}, "generated_timestamp": stamp(-1)},
        }
        return {"ticket": ticket}

    def comments(self, texts: list[str]) -> Json:
        rows = [
            {
                **{"id": self.number(13), "type": "Comment", "author_id": self.number(12), "body": text},
                "html_body": f'<div class="desk-comment" dir="auto"><p dir="auto">{text}</p></div>',
                **{"plain_body": text, "public": True, "attachments": [], "audit_id": self.number(13)},
                "via": {"channel": "email", "source": {"from": {}, "to": {}, "rel": None}},
                "created_at": when(-2 + index / 4),
                "metadata": {
                    "system": {
                        "client": "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 "
                        "Chrome/131.0 Safari/537.36",
                        "raw_email_location": f"https://mail.desk.example/raw/{self.hash(40)}.eml",
                        **{"ip_address": f"198.51.100.{self.number(2)}", "latitude": self.number(4) / 100},
                    },
                    "custom": {},
                },
            }
            for index, text in enumerate(texts)
        ]
        return {"comments": rows, "next_page": None, "previous_page": None, "count": len(rows)}

    def engineer(self) -> Json:
        login = f"dev{self.number(3)}"
        base = f"https://api.tracker.example/users/{login}"
        return {
            **{
                "login": login,
                "id": self.number(7),
                "node_id": self.hash(20),
                "gravatar_id": "",
                "url": base,
            },
            **links(base, "avatar html followers following gists starred subscriptions organizations repos"),
            **links(base, "events received_events"),
            **{"type": "User", "site_admin": False},
        }

    def bug(self, title: str, body: str, state: str, label: str) -> Json:
        number = self.number(4)
        base = f"https://api.tracker.example/repos/fernway/app/issues/{number}"
        tag = {"id": self.number(9), "url": f"{base}/labels/{label}", "name": label, "color": "d73a4a"}
        votes = dict.fromkeys(["+1", "-1", "laugh", "hooray", "confused", "heart", "rocket", "eyes"], 0)
        return {
            **{"url": base, **links(base, "repository labels comments events html timeline")},
            **{"id": self.number(10), "node_id": self.hash(20), "number": number, "title": title},
            **{"user": self.engineer(), "assignee": self.engineer(), "labels": [tag], "state": state},
            **{
                "locked": False,
                "comments": self.number(1),
                "created_at": when(-self.number(2)),
                "body": body,
            },
            **{
                "author_association": "MEMBER",
                "reactions": {"url": f"{base}/reactions", **votes},
                "score": 1,
            },
            **nulls("milestone active_lock_reason performed_via_app state_reason"),
        }
