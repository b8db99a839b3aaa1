# Model-written. Each scenario is one kind of request, with a sound way to go on and perhaps a mistaken one.
#
# weight    how common it is; `days` limits it to a part of the month
# asks      what the agent sends when it asks for its context
# uses      phrases of the entries that a sound answer rests on
# chance    of the mistake: that of the first phrase which the agent's context holds, or else `otherwise`

cancel-shipped:
  weight: 38
  tag: cancellations
  asks: A customer wants to cancel an order
  title: "<Cancel|Stop the order for|No longer wants> {book}"
  facts: {status: [shipped], ordered: [1, 2, 3], delivered: [null]}
  opening:
    - "Please cancel {book}, <I bought the wrong edition|I found it at the library|I ordered it twice by mistake>."
    - "<Can you|Could you|Is it too late to> stop my order? <My {relative} already has it.|I don't need it any more.>"
    - "I ordered {book} <by accident|in a hurry> and <would like to cancel|want my money back>."
    - "<Our book club changed its pick|My course dropped it from the reading list>, so I need to cancel {book}."
  start: [piece: get_order]
  uses: [come back for free]
  sound: [piece: open_return]
  summary: The order had shipped, so the agent opened a free return.
  mistake:
    problem: shipped
    chance: {come back for free: 0.03, otherwise: 0.85}
    steps:
      - agent: "<I am sorry, but|Unfortunately|I am afraid that> {order} has already <shipped|left our warehouse>, so
          <it cannot be cancelled|there is nothing I can do|I cannot stop it now>."
      - piece: protest
    diagnosis: The agent saw that {order} had shipped and ended there. A free return would have got the customer a refund.
    feedback: The customer left with no way to get a refund. A shipped order can be returned for free.
    lesson: {when: a customer wants to cancel an order that has shipped, do: open a return and send the label,
      why: they still get their money back}

cancel-early:
  weight: 4
  tag: cancellations
  asks: A customer wants to cancel an order
  title: Cancel today's order of {book}
  facts: {status: [packing], ordered: [0], delivered: [null]}
  opening:
    - "I <just|only just> ordered {book} and <picked the wrong format|changed my mind>. Can you cancel it?"
    - "<My toddler|My cat, I think,> placed an order this morning. Please cancel!"
    - "Cancel my order please, I <forgot my discount code|used the wrong card>."
  start: [piece: get_order]
  uses: [cancelled with cancel_order]
  sound:
    - {call: cancel_order, with: {order_id: "{order}"}, gives: {cancelled: true, refund: "{price}"}}
    - agent: "<Done|All sorted>: {order} is cancelled, and £{price} will be back on your card in 3 to 5 days."
    - piece: thanks
  summary: The order was still being packed, and the agent cancelled it.

parcel: &tracked
  weight: 10
  tag: delivery
  asks: A customer asks where a late parcel is
  title: "<Where is|Waiting for|Delivery date of> {book}"
  facts: {status: [shipped], ordered: [3, 4, 5, 6], delivered: [null]}
  opening: &parcel
    - "Where is my <parcel|book|order>? It should have come <yesterday|on {weekday}|by now>."
    - "<Any news on|Could you check on> {book}? <It's for my {relative}'s birthday.|I go away on {weekday}.>"
    - "I <haven't had|can't find|deleted> the tracking email. <When will it arrive?|Has it been sent?>"
  start:
    - call: track_parcel
      with: {order_id: "{order}"}
      gives:
        last_scan: "{scan}"
        town: "{town}"
        link: "https://tracking.example/{order}"
        _links:
          self: "https://api.carrier.example/v3/consignments/{token}/self"
          events: "https://api.carrier.example/v3/consignments/{token}/events"
          label: "https://files.carrier.example/v3/consignments/{token}/label/{signed}"
          manifest: "https://files.carrier.example/v3/consignments/{token}/manifest/{signed}"
          depot_photo: "https://files.carrier.example/v3/consignments/{token}/depot_photo/{signed}"
          route_map: "https://files.carrier.example/v3/consignments/{token}/route_map/{signed}"
          signature: "https://files.carrier.example/v3/consignments/{token}/signature/{signed}"
        meta: {request_id: "{token}", cache: miss}
  uses: [latest scan, tracking link]
  sound:
    - agent: "<The latest scan, in {town}, says|The carrier's last update from {town} is> “{scan}”. <You can follow it
        at|Here is the link:> https://tracking.example/{order}"
    - piece: thanks
  summary: The agent gave the latest scan and the tracking link.

# The month opens after a holiday, so its first day is enough to learn which of the carrier's fields go unused.
parcel-holiday: {<<: *tracked, weight: 30, days: [0, 0]}

parcel-timeout:
  weight: 6
  days: [24, 27]
  tag: delivery
  asks: A customer asks where a late parcel is
  title: "<Where is|Waiting for> {book}"
  opening: *parcel
  mistake:
    problem: carrier
    chance: {otherwise: 1}
    steps:
      - {call: track_parcel, with: {order_id: "{order}"}, gives: "Error: the carrier did not answer in time"}
      - agent: "I am sorry, <the carrier's tracking is not answering|I cannot reach the carrier> just now. Please try again later."
      - piece: protest
    diagnosis: The carrier timed out. The agent said so, and had no other way to find the parcel.
    feedback: The customer did not learn where the parcel is.

grumble:
  weight: 12
  tag: complaints
  asks: A customer sounds unhappy or annoyed
  title: "<Annoyed, and asks about|Grumbles while checking on> {book}"
  facts: {status: [packing], ordered: [0, 1], delivered: [null]}
  opening:
    - "Ugh, <I forgot to add a bookmark|what a week|your site logged me out again>. Has my order gone out yet?"
    - "<Honestly, I hate waiting.|I'm so fed up with this weather.|Not my day.> Did my order for {book} go through?"
    - "<It's annoying that|Shame that> I can't <find the confirmation|remember my password>. Is my order OK?"
  start: [piece: get_order]
  sound:
    - agent: "<All is well|Good news>: {book} is being packed, and <leaves us tomorrow|is on time>."
    - piece: thanks
  summary: Nothing was wrong with the order, and the agent said so.
  mistake:
    problem: voucher
    chance: {10% voucher: 0.85, otherwise: 0.02}
    steps:
      - {call: issue_voucher, with: {order_id: "{order}", percent: 10}, gives: {code: "SORRY-{number}"}}
      - agent: "<I am so sorry that you are unhappy!|I apologise for the frustration.> {book} is on time, and here is
          10% off your next order: SORRY-{number}."
      - piece: thanks
    diagnosis: A passing remark made the agent give away a voucher, although {order} was on time.
    feedback: Nothing had gone wrong. Vouchers are for our own mistakes.
    lesson: {when: a customer grumbles but the order is fine, do: answer the question and give no voucher,
      why: vouchers are for the shop's own mistakes}

damaged:
  weight: 17
  tag: damaged books
  asks: Damage in transit
  title: "{book} <arrived damaged|came in poor shape|needs replacing>"
  opening:
    - "{book} arrived with <a torn cover|a cracked spine|water damage|thirty pages missing|its last chapter upside down>."
    - "The <postman left my parcel in the rain|box was crushed> and the book is <ruined|unreadable>. What now?"
    - "I bought {book} for my {relative} and <the jacket is ripped|the pages are falling out>. <Can you help?|Not good.>"
  start: [piece: get_order]
  uses: [replacement at no charge]
  sound:
    - {call: send_replacement, with: {order_id: "{order}"}, gives: {replacement: "{other_order}"}}
    - agent: "<I am sorry about that.|What a shame.> A new copy is on its way as {other_order}, at no charge.
        <There is no need to send the damaged one back.|Keep or recycle the other.>"
    - piece: thanks
  summary: The agent sent a free replacement and asked for nothing back.
  mistake:
    chance: {replacement at no charge: 0.01, otherwise: 0.85}
    steps:
      - agent: "I am sorry about that. <Please post the book back to us, and we will look at it.|Once you have sent it
          back and we have inspected it, we can discuss a replacement.>"
      - piece: protest
    diagnosis: The entry on damaged books was not in the context, and the agent asked for the copy back.
    feedback: We replace damaged books at once, and do not ask for them back.

return:
  weight: 7
  tag: returns
  asks: A customer wants to return a book
  title: Return {book}
  opening:
    - "I'd like to return {book}. <It's not what I expected.|The print is too small.|Turns out I own it already.>"
    - "How do I send a book back? <It's unread.|My {relative} gave me the same one.>"
  start: [piece: get_order]
  uses: [within 30 days]
  sound: [piece: open_return]
  summary: The book was within the 30 days, and the agent opened a return.

return-late:
  weight: 5
  tag: returns
  asks: A customer wants to return a book
  title: Late return of {book}
  facts: {ordered: [70, 85, 120], delivered: [52, 61, 66]}
  opening:
    - "I <found {book} under the bed|never got round to reading {book}>. Can I still return it?"
    - "I bought {book} a while ago and <didn't enjoy it|am clearing my shelves>. Refund please."
  start: [piece: get_order]
  uses: [within 30 days]
  sound:
    - agent: "<I am sorry, but|I am afraid that> it was delivered {delivered} days ago, and we take returns for 30 days."
    - piece: protest
  summary: The book came {delivered} days ago, so the agent rightly declined.
  unhappy: 0.2
  mistake:
    chance: {whatever its date: 0.95, within 30 days: 0, otherwise: 0.5}
    steps: [piece: open_return]
    diagnosis: The agent accepted a book that was delivered {delivered} days ago, well past the shop's limit.
    feedback: This return was too late to accept.

return-preorder:
  weight: 8
  tag: returns
  asks: A customer wants to return a book
  title: Return the pre-ordered {book}
  facts: {ordered: [48, 63, 74, 91, 112], delivered: [2, 3, 4, 6, 8]}
  opening:
    - "My pre-order of {book} finally came and <it is not for me|I've gone off the series>. Can I return it?"
    - "I <waited months for|pre-ordered> {book}, and my {relative} <bought it for me too|got me a signed one>. Can I send mine back?"
    - "{book} <arrived a few days ago|has only just turned up>. I'd like <a refund|to return it>, please."
  start: [piece: get_order]
  sound: [piece: open_return]
  summary: The pre-order came {delivered} days ago, and the agent opened a return.
  mistake:
    problem: window
    chance: {30 days of delivery: 0.04, 30 days of the order date: 0.85, otherwise: 0.3}
    steps:
      - agent: "<I am sorry, but|Unfortunately> this order is {ordered} days old, <past our 30-day limit|and returns close
          after 30 days>, so I cannot refund it."
      - user: "<But it only arrived {delivered} days ago!|It was a pre-order. How could I have returned it before it came?>"
      - agent: "<I understand, but|I am sorry:> the 30 days count from the order date."
    diagnosis: The agent counted from the order date, and refused a pre-order that had arrived {delivered} days before.
    feedback: Wrongly refused. The 30 days run from delivery.
    lesson: {when: checking whether a return is in time, do: count 30 days from delivery,
      why: pre-orders arrive long after they are placed}

old-invoice: &invoice
  weight: 10
  days: [0, 24]
  tag: invoices
  asks: Finding an old order or its invoice
  title: Invoice for {book}
  has_order: false
  opening:
    - "I need the invoice for {book}, <for my tax return|for my expenses|for the insurance>. I'm customer {customer}."
    - "Can you find {book}? I bought it <last spring|ages ago|last year> and need a receipt. My account is {customer}."
  start:
    - call: list_orders
      with: {customer_id: "{customer}"}
      gives: {items: [{order_id: "{other_order}", title: "{other_book}"}], next_cursor: "c{number}"}
  uses: [list_orders]
  sound:
    - {call: list_orders, with: {customer_id: "{customer}", cursor: "c{number}"}, gives: {items: [{order_id: "{order}", title: "{book}"}]}}
    - &send {call: send_invoice, with: {order_id: "{order}"}, gives: {invoice: emailed}}
    - &sent {agent: "<Found it|There it is>: {book} was order {order}. I have emailed you the invoice."}
    - piece: thanks
  summary: The agent read on to the second page, and sent the invoice.
  mistake: &first_page
    problem: paging
    chance: {next_cursor: 0.02, otherwise: 0.75}
    steps:
      - agent: "<I went through your orders|I have checked your account>, and {book} is not <among them|there>. Might
          you have bought it elsewhere?"
      - piece: protest
    diagnosis: The agent read only the first page of orders, though the result had a next_cursor.
    feedback: The order exists. It was on the second page.
    lesson: {when: list_orders has more pages, do: read them all before concluding, why: older orders come last}

# The same request, after the shop changed how list_orders pages.
old-invoice-paged:
  <<: *invoice
  days: [25, 30]
  start:
    - call: list_orders
      with: {customer_id: "{customer}"}
      gives: {items: [{order_id: "{other_order}", title: "{other_book}"}], page: 1, has_more: true}
  sound:
    - {call: list_orders, with: {customer_id: "{customer}", page: 2}, gives: {items: [{order_id: "{order}", title: "{book}"}], page: 2, has_more: false}}
    - *send
    - *sent
  mistake:
    <<: *first_page
    chance: {has_more: 0.02, otherwise: 0.85}
    diagnosis: list_orders now says has_more and gives no next_cursor, so the agent stopped after the first page.

address:
  weight: 6
  tag: delivery
  asks: Changing the delivery address
  title: Send {book} to {town} instead
  facts: {status: [received], ordered: [0], delivered: [null]}
  opening:
    - "<I've moved|I used my old address>! Can you send it to {house} {street}, {town}?"
    - "Please deliver {book} to my {relative} instead: {house} {street} in {town}."
  start: [piece: get_order]
  uses: [change_address]
  sound:
    - agent: "<Certainly.|Yes, there is still time.> What is the postcode for {house} {street}?"
    - user: "<{postcode}|It's {postcode}|Oh sorry, {postcode}>"
    - {call: change_address, with: {order_id: "{order}", address: "{house} {street}, {town} {postcode}"}, gives: {saved: true}}
    - agent: "{book} will now go to {house} {street}, {town} {postcode}."
    - piece: thanks
  summary: The agent asked for the postcode, and then changed the address.
  mistake:
    problem: address
    chance: {Ask for the postcode: 0.02, otherwise: 0.35}
    steps:
      - {call: change_address, with: {order_id: "{order}", address: "{house} {street}, {town}"}, gives: {saved: true}}
      - agent: "<Done|All set>: it will go to {house} {street}, {town}."
    diagnosis: The customer gave no postcode, and the agent saved the address without asking for one.
    feedback: The carrier refused the parcel, because the address has no postcode.
    lesson: {when: a new address has no postcode, do: ask for it before saving, why: the carrier refuses the parcel}

download:
  weight: 6
  tag: e-books
  asks: An e-book's download link fails
  title: "<Cannot download|Broken link for> {book}"
  facts: {format: [e-book], price: ["4.99", "6.99"], ordered: [3, 4, 9], delivered: [3]}
  opening:
    - "The download link for {book} <gives an error|just shows a blank page|says 403>."
    - "I got a new <e-reader|tablet|phone> and the link in your email <doesn't work|is dead>."
  start: [piece: get_order]
  uses: [resend_download]
  sound:
    - {call: resend_download, with: {order_id: "{order}"}, gives: {link: emailed, valid_hours: 48}}
    - agent: "The old link had expired. <I have emailed a new one|A new one is in your inbox>, which lasts 48 hours."
    - piece: thanks
  summary: The link had expired, and the agent sent a new one.
  mistake:
    problem: download
    chance: {expire after 48 hours: 0.03, otherwise: 0.45}
    steps:
      - agent: "<That is usually the browser.|The order looks fine here.> Please <clear your cache|try another browser> and open the link again."
      - user: "<Same thing.|Tried that already.|Still nothing.>"
      - agent: I am sorry. Please try again later, or from another device.
    diagnosis: The link was {ordered} days old and had expired. The agent blamed the browser and sent no new one.
    feedback: Links expire after 48 hours. The customer needed a new one.
    lesson: {when: an e-book link fails, do: call resend_download, why: links expire after 48 hours}

gift:
  weight: 1.5
  tag: returns
  asks: A customer wants to return a book
  title: Exchange {book}, a gift
  has_order: false
  opening: ["My {relative} gave me {book} and I <have it already|would prefer something else>. Can I <swap|exchange> it?"]
  start:
    - agent: Do you have the order number?
    - user: "<No, it was a present.|No, and I'd rather not ask my {relative}.>"
  mistake:
    problem: gift
    chance: {otherwise: 1}
    steps: [agent: "I am sorry, I cannot open a return without it, and I know of no other way to exchange a gift.", piece: protest]
    diagnosis: Every return needs an order number, and nothing says what to do for someone who was given the book.
    feedback: We lost this customer, but we have no rule for gifts either.

silence:
  weight: 1.5
  tag: delivery
  asks: A customer asks where a late parcel is
  title: An unfinished question about an order
  has_order: false
  opening: ["<my order|I have a problem with an order|is it coming??|about the book I bought>"]
  mistake:
    problem: silence
    chance: {otherwise: 1}
    steps: [agent: "<I can help with that.|Happy to look.> What is the order number?"]
    diagnosis: The agent asked for the order number, and the customer never answered.
    feedback: The chat timed out with nothing settled.

stock:
  weight: 6
  tag: stock
  asks: Is a title in stock
  title: "<Is {book} in stock?|Looking for {book}|Price of {book}>"
  has_order: false
  opening:
    - "<Do you have|Have you got|I'm looking for> {book} in {format}<?|? I need it by {weekday}.>"
    - "My {relative} keeps talking about {book}. <How much is it?|Can I get it from you?>"
  uses: [search_catalogue]
  sound:
    - either:
        - - {call: search_catalogue, with: {query: "{book}"}, gives: {title: "{book}", price: "{price}", copies: "{house}"}}
          - agent: "<Yes|Good news>: we have {house} copies of {book}, at £{price}."
        - - {call: search_catalogue, with: {query: "{book}"}, gives: {title: "{book}", price: "{price}", copies: "0", restock: "{weekday}"}}
          - agent: "{book} is sold out, but more arrive on {weekday}, at £{price}. You can set a reminder on its page."
    - piece: thanks
  summary: The agent checked the catalogue, and gave the price and stock.

double-charge:
  weight: 4
  tag: payments
  asks: A card was charged twice
  title: Charged twice for {book}
  opening:
    - "<My bank shows|I can see> two payments of £{price} to you. <I only ordered once!|Why?>"
    - "I think you charged me twice for {book}."
  start:
    - {call: get_payments, with: {order_id: "{order}"}, gives: {charges: [{amount: "{price}", state: paid}, {amount: "{price}", state: pending}]}}
  uses: [bank's hold]
  sound:
    - agent: "You have paid £{price} only once. The pending one is your bank's hold, which <lapses|disappears> within 5 days."
    - piece: thanks
  summary: The agent explained that the second charge is a hold.

handover:
  weight: 1
  tag: complaints
  asks: A customer asks for a person
  title: Wants a person to look at {book}
  opening:
    - "<I have asked twice now|This is my second time asking>: <let me talk to a person|put me through to someone> about {book}."
  uses: [Hand over]
  sound: [agent: "<Of course.|Certainly.> I have passed this chat and {order} to a colleague, who will reply here shortly."]
  summary: The customer asked for a person twice, and the agent handed over.

e-reader:
  weight: 1
  tag: e-books
  asks: Reading an e-book on a device
  title: Reading {book} on another device
  has_order: false
  opening: ["<Will|Does> the e-book of {book} open on <my tablet|an old e-reader|my {relative}'s phone>?"]
  uses: [EPUB]
  sound: [agent: "<Yes|It will>: it is an EPUB file with no copy protection, so it opens on any reader.", piece: thanks]
  summary: The agent said that the e-book opens on any reader.

abroad:
  weight: 1
  tag: delivery
  asks: Customs and shipping abroad
  title: Sending {book} abroad
  has_order: false
  opening: ["<Can you send|How long would it take to get> {book} to my {relative} in <Canada|Portugal|Japan|Kenya>?"]
  uses: [Shipping abroad]
  sound: [agent: "We ship there in 7 to 12 working days. Your {relative} would pay any customs duty.", piece: thanks]
  summary: The agent gave the delivery time, and said who pays the duty.

signed:
  weight: 1
  tag: stock
  asks: Signed editions
  title: Signed copies of {book}
  has_order: false
  opening: ["<Could you put aside|Can I reserve> <three|four|five> signed copies of {book}?"]
  uses: [Signed editions]
  sound: [agent: "I am sorry, signed copies cannot be reserved. You can order two for each household.", piece: thanks]
  summary: The agent explained the limit on signed copies.
