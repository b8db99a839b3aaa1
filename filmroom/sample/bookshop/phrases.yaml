# Model-written. In any text, <a|b> is a choice, and {name} is one of a conversation's facts.

# Each conversation draws one of each. A scenario may give its own.
facts:
  book: [Tides of the North Sea, A Year of Moss, Night Trains, The Salt Orchard, Bread for Impatient People,
    The Cartographer's Niece, Small Engines, An Atlas of Lost Rivers, Winter at Kestrel Farm, The Quiet Ledger,
    Owls of the Lowlands, Letters from the Ferry, How Bridges Stand, The Ninth Lighthouse, Soup and Weather,
    Pip and the Paper Moon, A Short History of Glass, The Beekeeper's Alibi, Walking the Old Canals,
    Knots for Gardeners, The Last Tram to Verra, Chess after Fifty, Marmalade Summer, Field Notes on Rain,
    The Clockmaker's Debt, Dinosaurs at Bedtime, Thirty Evening Sonatas, The Copper Stair]
  other_book: [The Lantern Keeper, Pickles of the World, Harbour Lights, A Map of Sleep, Ferns Indoors, The Long Thaw]
  format: [paperback, paperback, hardback]
  price: ["8.99", "10.99", "12.50", "14.50", "16.99", "18.00", "22.00", "25.00", "34.00"]
  town: [Leeds, Bristol, Norwich, Dundee, Exeter, Carlisle, Swansea, Derby, York, Reading, Lincoln, Truro]
  street: [Alder Row, Mill Lane, Quarry Street, Heron Close, Station Road, Orchard Way, Chapel Hill]
  postcode: [ZZ1 4AB, ZZ7 2QR, ZZ12 9LP, ZZ3 8HD, ZZ20 1WN]
  house: ["3", "8", "14", "22", "41", "67", "109"]
  relative: [sister, father, niece, neighbour, son, grandmother, partner]
  weekday: [Monday, Tuesday, Wednesday, Thursday, Friday]
  scan: [Out for delivery, Arrived at the local depot, Sorted at the hub, Loaded on a van to the depot]
  status: [delivered]
  ordered: [8, 9, 11, 13, 16, 19]  # Days ago.
  delivered: [1, 2, 3, 4, 5]

system: >-
  You are the support agent of an online bookshop. Settle the customer's request with the tools, follow the
  playbook, and keep your replies short and warm.
greeting: "<||||Hi. |Hello! |Hi there. |Good morning. |Hey. |Sorry to bother you. |Quick question. >"
order_given: "< Order {order}.| It's order {order}.| The order number is {order}.| ({order})| My reference is {order}.>"

# Steps that scenarios share. A step is a `user` or `agent` message, a `call`, a `piece`, or `either` of some.
pieces:
  ask_order:
    - agent: "<Of course.|I can help with that.|Let me take a look.> <What is the order number?|Could you give me
        the order number? It starts with B.|Which order is it? The number is in your confirmation email.>"
    - user: "<{order}|It's {order}|One moment… {order}.|{order}, I think|Found it: {order}>"
  get_order:
    - call: get_order
      with: {order_id: "{order}"}
      gives: {order_id: "{order}", status: "{status}", title: "{book}", format: "{format}", total: "{price}",
        days_since_order: "{ordered}", days_since_delivery: "{delivered}"}
  open_return:
    - call: create_return
      with: {order_id: "{order}", reason: "<no longer wanted|changed their mind|not needed>"}
      gives: {return_id: "{return}", label: emailed}
    - agent: "<I have opened return {return}|Return {return} is open|That is arranged as return {return}>, and
        <I have emailed you a free label|a free label is in your inbox>. <You will get £{price} back once the book
        reaches us.|We refund the £{price} as soon as it is back with us.>"
    - piece: thanks
  thanks:
    - either:
        - []
        - - user: "<Thanks!|Great, thank you.|Perfect.|Brilliant, cheers|That was quick, thanks.|Lovely, thank you so much.|ok thanks>"
          - agent: "<You are welcome.|My pleasure.|Glad I could help.> <Happy reading!|Have a good day.|Write again any time.>"
        - - user: "<Thanks. Will I get that by email too?|Can I have that in writing?|Do I need to do anything else?>"
          - agent: "<A copy of this chat is on its way to your inbox, and there is nothing more to do.|You are all set.
              This chat is emailed to you when it closes.>"
        - - user: "<Thanks. While I'm here, do you have|One more thing: have you got|Also, do you stock> {other_book}?"
          - {call: search_catalogue, with: {query: "{other_book}"}, gives: {title: "{other_book}", price: "9.99", copies: "{house}"}}
          - agent: "<Yes|We do>: {house} copies of {other_book} are in stock, at £9.99."
  protest:
    - either:
        - []
        - - user: "<That's not much help.|Seriously?|That can't be right.|Well, that's disappointing.|Can I talk to a person?>"
          - agent: "<I am sorry that I could not do more.|I understand, and I am sorry.> <You can write to the shop
              through the contact page.|The team answers the contact form within two working days.>"

# What a customer says who is unhappy although the agent did right.
grumbles: [Took too long., I would rather have talked to a person., Fine but not what I hoped for.]
