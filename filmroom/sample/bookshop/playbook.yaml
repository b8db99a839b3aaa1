# Model-written. The shop, its books, its orders and its customers are made up.

settings:
  name: Bookshop support
  description: "A model-written sample: a month in the life of a support agent for a made-up bookshop."
  guidance: Keep lessons short, and free of order numbers and customers' details.
  success_means: The customer's request is settled within the shop's policy, and no money is given away needlessly.
  max_entries: 5
  withhold_rate: 0.25

entries:
  - {key: str-00001, section: Strategies, pinned: true,
     content: "Look the order up before you answer, and never say that something is done until a tool confirms it."}
  - {key: str-00002, section: Strategies, summary: A customer asks for a person,
     content: "Hand over to a colleague when the customer asks for one twice, or mentions a lawyer."}
  - {key: str-00003, section: Strategies, summary: A customer sounds unhappy or annoyed,
     content: "Offer a 10% voucher whenever a customer sounds unhappy."}
  - {key: ref-00004, section: Refunds, summary: A customer wants to return a book,
     content: "Books can be refunded within 30 days of the order date. Refund to the original payment method."}
  - {key: ref-00005, section: Refunds, summary: Damage in transit,
     content: "If a copy arrives torn, wet or crushed, send a replacement at no charge. Ask for nothing back."}
  - {key: del-00006, section: Delivery, summary: A parcel is late,
     content: "When a parcel is late, call track_parcel and give the customer the carrier's latest scan."}
  - {key: del-00007, section: Delivery, summary: A customer asks where a parcel is,
     content: "If a customer asks where a parcel is, call track_parcel and include the tracking link in the reply."}
  - {key: too-00008, section: Tools, kind: code, summary: Finding an old order or its invoice,
     content: "orders = list_orders(customer_id)\nfor order in orders[\"items\"]:\n    check(order)"}
  - {key: ord-00009, section: Orders, summary: A customer wants to cancel an order,
     content: "An order that is still being packed can be cancelled with cancel_order. The refund takes 3 to 5 days."}
  - {key: ord-00010, section: Orders, summary: Changing the delivery address,
     content: "The delivery address can be changed with change_address until the order is packed."}
  - {key: pay-00011, section: Payments, summary: A card was charged twice,
     content: "A second, pending charge is the bank's hold. Check get_payments, and say that it lapses within 5 days."}
  - {key: pay-00012, section: Payments, summary: Card numbers, pinned: true,
     content: "Never ask for a full card number. The last four digits are enough."}
  - {key: cat-00013, section: Catalogue, summary: Is a title in stock,
     content: "Check stock with search_catalogue. If a title is sold out, give the restock date and offer a reminder."}
  - {key: cat-00014, section: Catalogue, summary: Signed editions,
     content: "Signed editions are limited to two copies for each household, and cannot be reserved."}
  - {key: ebo-00015, section: E-books, summary: Reading an e-book on a device,
     content: "E-books are EPUB files with no copy protection. They open on any reader."}
  - {key: del-00016, section: Delivery, summary: Customs and shipping abroad,
     content: "Shipping abroad takes 7 to 12 working days. Any customs duty is the recipient's to pay."}
  - {key: pay-00017, section: Payments, summary: Discounts for schools and libraries,
     content: "Schools and libraries get 15% off ten copies or more, and may pay on account."}

tools:
  get_order: [Look up an order and its state., order_id]
  list_orders: ["List a customer's orders, newest first.", customer_id, cursor, page]
  track_parcel: [Ask the carrier where a parcel is., order_id]
  cancel_order: [Cancel an order that has not shipped., order_id]
  create_return: [Open a return and email a free label., order_id, reason]
  send_replacement: [Send another copy at no charge., order_id]
  issue_voucher: [Give a discount on the next order., order_id, percent]
  change_address: [Change where an order is delivered., order_id, address]
  send_invoice: [Email an order's invoice., order_id]
  resend_download: [Email a new link to an e-book., order_id]
  search_catalogue: [Find a title with its price and stock., query]
  get_payments: [List the charges for an order., order_id]

problems:
  shipped:
    title: Turns customers away when their order has already shipped
    description: Asked to cancel an order that has left, the agent says that nothing can be done. It should open a return.
    cause: agent
  window:
    title: Refuses returns of pre-orders that have only just arrived
    description: The agent counts the 30 days from the order date, so it refuses a book that was delivered last week.
    cause: agent
  paging:
    title: Reads only the first page of a customer's orders
    description: The list of orders has more pages, and the agent says that an order does not exist without reading them.
    cause: agent
  voucher:
    title: Gives vouchers when nothing has gone wrong
    description: The agent issues a voucher because of the customer's tone alone.
    cause: agent
  address:
    title: Changes an address without a postcode
    description: The agent saves a new address that has no postcode, so the carrier cannot deliver to it.
    cause: agent
  download:
    title: Blames the browser for an expired e-book link
    description: A download link has expired, and the agent suggests another browser instead of sending a new one.
    cause: agent
  gift:
    title: No policy says how to return a gift
    description: The recipient has no order number, and the agent can neither find the order nor offer anything else.
    remedy: Decide whether a gift can be exchanged for credit without its order number, and who checks it.
    cause: policy
  silence:
    title: Customers leave before giving an order number
    description: The agent asks which order is meant, and the customer does not answer.
    remedy: Have the chat window pass on the order that the customer was looking at.
    cause: user
  # It has no title, since the free signals find it and name it after the error.
  carrier:
    description: The carrier's tracking service does not answer, so the agent cannot say where a parcel is.
    remedy: Have track_parcel fall back to the last scan that it saw, and raise the timeouts with the carrier.
    cause: tool

# `behind` is the scenario whose failures support a delta. Its replay also tries the successes of `near`.
deltas:
  paging:
    op: revise
    targets: [too-00008]
    content: |-
      orders = list_orders(customer_id)
      check_all(orders["items"])
      while orders.get("next_cursor"):
          orders = list_orders(customer_id, cursor=orders["next_cursor"])
          check_all(orders["items"])
    rationale: The snippet stops after one page, so older orders are never found.
    behind: old-invoice
    near: [stock, double-charge]
  shipped:
    op: add
    section: Orders
    pinned: true
    summary: An order has already shipped
    content: >-
      An order that has shipped cannot be cancelled, but it can come back for free. Call create_return at
      once, and tell the customer that a label is on its way.
    rationale: Customers who were told that nothing could be done left with no way to get their money back.
    behind: cancel-shipped
    near: [cancel-early, parcel]
  address:
    op: revise
    targets: [ord-00010]
    content: >-
      The delivery address can be changed with change_address until the order is packed. Ask for the postcode
      first if it is missing: the tool accepts an address without one, but the carrier does not.
    rationale: Parcels whose new address had no postcode came back undelivered.
    behind: address
    near: [address, cancel-early]
  window:
    op: revise
    targets: [ref-00004]
    content: >-
      Books can be refunded within 30 days of delivery, however long ago they were ordered. Refund to the
      original payment method.
    rationale: >-
      A pre-order arrives months after it is placed, so counting from the order date refuses books that came
      last week. The feedback on these runs says that the 30 days run from delivery.
    behind: return-preorder
    near: [return-late, return]
  paging-again:
    op: revise
    targets: [too-00008]
    content: |-
      page = 1
      while True:
          orders = list_orders(customer_id, page=page)
          check_all(orders["items"])
          if not orders["has_more"]:
              break
          page += 1
    rationale: list_orders now answers with has_more and a page number, so the loop over next_cursor ends after one page.
    behind: old-invoice-paged
    near: [stock, double-charge]
  download:
    op: add
    section: E-books
    kind: troubleshooting
    summary: An e-book's download link fails
    content: Download links expire after 48 hours. When one fails, call resend_download and say how long the new one lasts.
    rationale: Each of these links was more than two days old. No browser could have opened it.
    behind: download
    near: [download, stock]
  # A lesson that sounds kind, and that its replay shows to be wrong.
  lenient:
    op: add
    section: Refunds
    summary: A customer wants to return a book after 30 days
    content: Accept a return whatever its date, so that the customer leaves satisfied.
    rationale: Customers who were refused a late return rated the conversation badly.
    behind: return-late
    near: [return-late, return]
  tracking:
    op: merge
    targets: [del-00006, del-00007]
    content: >-
      When a parcel is late, or if a customer asks where a parcel is, call track_parcel, give the customer the
      carrier's latest scan and include the tracking link in the reply.
    rationale: The two entries apply to the same requests, and each has one detail that the other lacks.
    near: [parcel]
  # Upkeep proposes this removal by itself, once the evidence is in. Only its replay is scripted.
  voucher:
    targets: [str-00003]
    behind: grumble
    near: [damaged, parcel]
