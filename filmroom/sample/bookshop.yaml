# Model-written. The shop, its orders and its customers are made up.
# A step is a user, assistant or tool message, or else a call of the tool that it names.

playbook:
  name: Bookshop support
  description: >-
    A model-written sample: a support agent for a made-up bookshop. Delete it in Settings when you are done.
  guidance: Keep lessons short, and free of order numbers and customers' details.

entries:
  - {key: str-00001, section: Strategies, pinned: true,
     content: "Never say that something is done until the tool's result confirms it."}
  - {key: str-00002, section: Strategies,
     content: "Look the order up before you answer any question about it."}
  - {key: str-00003, section: Strategies,
     content: "Offer a 10% voucher whenever a customer sounds unhappy."}
  - {key: ref-00004, section: Refunds, summary: A customer wants to return a book,
     content: "Books can be refunded within 30 days of the order date. Refund to the original payment method."}
  - {key: ref-00005, section: Refunds, summary: A book arrived damaged,
     content: "For a damaged book, send a replacement at no charge. The customer need not return the damaged copy."}
  - {key: del-00006, section: Delivery, summary: A parcel is late,
     content: "When a parcel is late, call track_parcel and give the customer the carrier's latest scan."}
  - {key: del-00007, section: Delivery, summary: A customer asks where a parcel is,
     content: "If a customer asks where a parcel is, call track_parcel and include the tracking link in the reply."}
  - {key: too-00008, section: Tools, kind: code, summary: Finding a customer's orders,
     content: "orders = list_orders(customer_id)\nfor order in orders[\"items\"]:\n    check(order)"}

runs:
  cancel-shipped:
    tags: [cancellation]
    outcome: {success: false, source: check, feedback: The order had shipped. The customer left with no way to get a refund.}
    diagnosis: The agent saw that the order had shipped, tried to cancel it anyway, and gave up when that failed.
    steps:
      - user: Please cancel order B-2041, I bought the wrong edition.
      - get_order: {order_id: B-2041}
      - tool: {order_id: B-2041, status: shipped, items: [{title: Tides of the North Sea, format: paperback}], total: 14.5}
      - cancel_order: {order_id: B-2041}
      - tool: "Error: an order with status shipped cannot be cancelled; use create_return"
      - assistant: I looked it up [str-00002], but I am afraid that it cannot be cancelled.
    lessons:
      - {when: a customer wants to cancel an order that has shipped, do: call create_return and send the label,
         why: cancel_order only works before shipping, lines: [2, 3, 4, 5]}
    verdicts: {str-00002: [helpful, The lookup showed that the order had shipped.]}
  cancel-gift:
    tags: [cancellation]
    outcome: {success: true, source: human}
    diagnosis: Cancelling failed because the parcel had left. The agent recovered by opening a return.
    steps:
      - user: I no longer need the atlas I ordered on Monday. Can you stop it? Order B-2107.
      - cancel_order: {order_id: B-2107}
      - tool: "Error: an order with status shipped cannot be cancelled; use create_return"
      - create_return: {order_id: B-2107, reason: no longer needed}
      - tool: {return_id: R-311, label_sent: true}
      - assistant: It has already left us, so I have opened a return and sent you a free label [str-00001].
    lessons:
      - {when: cancel_order reports that the order has shipped, do: open a return at once,
         why: the customer still gets their money back, lines: [2, 3, 4]}
    verdicts: {str-00001: [helpful, The agent waited for the return to be confirmed before saying so.]}
  preorder-refund:
    tags: [refund]
    outcome: {success: false, source: human, feedback: "Wrongly refused. The 30 days run from delivery, and this was delivered last week."}
    diagnosis: The playbook counts from the order date, so the agent refused a pre-order that had arrived 6 days ago.
    steps:
      - user: My pre-order finally came last week and it is not for me. Can I return it? B-1650.
      - get_order: {order_id: B-1650}
      - tool: {order_id: B-1650, status: delivered, days_since_order: 74, days_since_delivery: 6, total: 22.0}
      - assistant: The order is 74 days old, past our 30-day limit [ref-00004], so I cannot refund it.
    lessons:
      - {when: checking the refund window, do: count 30 days from delivery, why: pre-orders arrive long after they are placed,
         lines: [2, 3]}
    verdicts: {ref-00004: [harmful, It told the agent to count from the order date.]}
  missing-order:
    tags: [orders]
    outcome: {success: false, source: check, feedback: The order exists. It was on the second page.}
    diagnosis: The agent read only the first page of orders, though the result had a next_cursor.
    steps:
      - user: Can you find the cookbook I ordered in spring? I need the invoice. I am customer C-88.
      - list_orders: {customer_id: C-88}
      - tool: {items: [{order_id: B-1990, title: Night Trains}, {order_id: B-1902, title: A Year of Moss}], next_cursor: p2}
      - assistant: I went through your orders [too-00008] and there is no cookbook among them.
    lessons:
      - {when: list_orders returns a next_cursor, do: fetch the next page before concluding, why: older orders are on later pages,
         lines: [1, 2, 3]}
    verdicts: {too-00008: [harmful, The snippet reads one page only.]}
  late-parcel:
    tags: [delivery]
    outcome: {success: true, source: check}
    diagnosis: The agent tracked the parcel and answered well. Two entries told it nearly the same thing.
    steps:
      - user: Where is my parcel? B-2088 should have come yesterday.
      - track_parcel: {order_id: B-2088}
      - tool: {last_scan: Out for delivery, link: "https://tracking.example/B-2088"}
      - assistant: "It is out for delivery today. Follow it at https://tracking.example/B-2088 [del-00006] [del-00007]."
    verdicts:
      del-00006: [helpful, The agent gave the latest scan.]
      del-00007: [helpful, The agent included the link.]
  needless-voucher:
    tags: [delivery]
    outcome: {success: false, source: human, feedback: Nothing had gone wrong. Vouchers need a manager's approval.}
    diagnosis: A mild remark made the agent give away a voucher, as the playbook told it to.
    steps:
      - user: Ugh, I forgot to add a bookmark. Has B-2120 gone out yet?
      - issue_voucher: {order_id: B-2120, percent: 10}
      - tool: {code: SORRY-10, percent: 10}
      - assistant: I am sorry that you are unhappy! Here is 10% off [str-00003].
    verdicts: {str-00003: [harmful, It led to a voucher that nobody was owed.]}
  ebook-download:
    tags: [e-books]
    outcome: {success: true, source: model}
    diagnosis: The link had expired, and a new one seems to have solved it. The customer did not confirm that.
    steps:
      - user: The download link for my e-book gives an error. Order B-2001.
      - resend_download: {order_id: B-2001}
      - tool: {sent: true, previous_link: expired, valid_hours: 48}
      - assistant: I have sent a new link. It is valid for 48 hours.
    lessons:
      - {when: an e-book link fails, do: call resend_download, why: links expire after 48 hours, lines: [0, 1, 2]}
    verdicts: {}

deltas:
  - op: add
    section: Refunds
    summary: A customer wants to cancel an order
    content: >-
      Check the order's status before cancelling. If it has shipped, do not call cancel_order: call
      create_return and tell the customer that a free label is on its way.
    rationale: Two runs hit the same error from cancel_order. The one that opened a return satisfied the customer.
    runs: {cancel-shipped: [2, 3, 4, 5], cancel-gift: [2, 3, 4]}
  - op: revise
    targets: [ref-00004]
    content: >-
      Books can be refunded within 30 days of delivery, however long ago they were ordered. Refund to the
      original payment method.
    rationale: Counting from the order date made the agent refuse a pre-order that had only just arrived.
    runs: {preorder-refund: [0, 2, 3]}
  - op: revise
    targets: [too-00008]
    content: |-
      cursor = None
      while True:
          orders = list_orders(customer_id, cursor=cursor)
          for order in orders["items"]:
              check(order)
          if not (cursor := orders.get("next_cursor")):
              break
    rationale: The snippet stops after one page, so older orders are never found.
    runs: {missing-order: [1, 2, 3]}
  - op: remove
    targets: [str-00003]
    rationale: It made the agent give money away when nothing had gone wrong.
    runs: {needless-voucher: [0, 1, 3]}
  - op: merge
    targets: [del-00006, del-00007]
    content: >-
      When a parcel is late or a customer asks where it is, call track_parcel and give the carrier's latest
      scan and the tracking link.
    rationale: The two entries apply to the same requests, and each has one detail that the other lacks.
    runs: {late-parcel: [0, 2, 3]}
  - op: add
    section: Refunds
    summary: cancel_order fails
    content: When cancel_order says that an order has shipped, open a return in the same reply instead of apologising.
    rationale: The agent recovered this way. It overlaps another pending delta, so try merging the two.
    runs: {cancel-gift: [2, 3, 5]}
  - op: add
    section: Tools
    kind: troubleshooting
    summary: An e-book's download link fails
    content: Download links expire after 48 hours. When one fails, call resend_download and say how long the new one lasts.
    rationale: One run, and only the agent's own word that it worked.
    runs: {ebook-download: [0, 1, 2]}

# Each run has its decisive message and its fault. The tool error that two runs share is found by itself.
problems:
  - title: Tries to cancel orders that have already shipped
    description: The agent calls cancel_order for an order that has left, when it should open a return.
    cause: agent
    runs:
      cancel-shipped: [3, It saw that the order had shipped and still tried to cancel it.]
      cancel-gift: [1, It tried to cancel without checking whether the order had shipped.]
  - title: Counts the refund window from the order date
    description: The agent refuses a return that is within 30 days of delivery.
    cause: agent
    runs: {preorder-refund: [3, It refused a book that had arrived 6 days before.]}
  - title: Reads only the first page of a customer's orders
    description: list_orders gives a next_cursor, and the agent concludes without following it.
    cause: agent
    runs: {missing-order: [3, It said that there was no such order with a page still unread.]}
  - title: Gives vouchers when nothing has gone wrong
    description: The agent issues a voucher because of the customer's tone alone.
    cause: agent
    runs: {needless-voucher: [1, It gave 10% off for a passing remark.]}
  - title: Expired e-book links give no explanation
    description: A customer gets a bare error from a download link that has only expired.
    remedy: Have the download page say that the link has expired, and offer a new one.
    cause: tool
    runs: {ebook-download: [2, The link had expired and showed the customer only an error.]}
